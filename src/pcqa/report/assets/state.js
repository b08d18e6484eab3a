// What the reader has chosen. It lives in the URL's fragment, so Back, Reload and bookmarks restore all of it.
import { metrics, report } from "./data.js";

const stateListeners = [];
let parameters;

export const getSetting = (name, fallback = "") => parameters.get(name) ?? fallback;
export const getChosenMetric = () =>
  metrics.find((metric) => metric.name === getSetting("metric")) ??
  metrics.find((metric) => metric.name === report.primaryMetric);

/** Return the settings without `name`, as text that changes whenever one of them does. */
export const serialiseSettings = (name) => String([...parameters].filter(([key]) => key !== name));

/** Apply `changes`, in which null restores a default. With `addsHistoryEntry`, Back undoes them. */
export function updateSettings(changes, addsHistoryEntry = false) {
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) parameters.delete(name);
    else parameters.set(name, value);
  }
  stateListeners.forEach((listener) => listener());
  if (addsHistoryEntry) history.pushState({ hasPreviousEntry: true }, "", `#${parameters}`);
  else history.replaceState(history.state, "", `#${parameters}`);
}

/** Apply changes that select other rows, and so return to the first page. */
export const updateFilters = (changes) => updateSettings({ page: null, ...changes });

/** Call `listener` now, and whenever the settings change. */
export function observeSettings(listener) {
  const readFragment = () => {
    parameters = new URLSearchParams(location.hash.slice(1));
    listener();
  };
  stateListeners.push(listener);
  for (const type of ["popstate", "pageshow"]) addEventListener(type, readFragment);
  readFragment();
}
