// The choice of a metric, what each one means, and the fields that change its thresholds.
import { metrics } from "./data.js";
import { createHtml, createOption, getElement, setChildren } from "./elements.js";
import { getRowGroupKey } from "./selection.js";
import { getChosenMetric, updateFilters } from "./state.js";
import { BOUNDS, getThreshold, getThresholdKey } from "./verdicts.js";

const thresholdFields = [];

/** `getMetric` is a function, because one pair of fields follows the chosen metric. */
function createThresholdFields(getMetric) {
  return BOUNDS.map((bound) => {
    const applyValue = () => {
      // The text of a number that is still being typed, such as "1e-", is not a request to remove the threshold.
      if (field.validity.badInput) return;
      const show = field.value && getRowGroupKey() === "all" ? { show: "rejected" } : {};
      updateFilters({ [getThresholdKey(getMetric(), bound)]: field.value, ...show });
    };
    const field = createHtml("input", {
      type: "number",
      step: "any",
      placeholder: "none",
      autocomplete: "off",
      input: applyValue,
    });
    thresholdFields.push({ field, bound, getMetric });
    return createHtml("label", {}, bound.label, field);
  });
}

export function resetThresholds() {
  const keys = metrics.flatMap((metric) => BOUNDS.map((bound) => getThresholdKey(metric, bound)));
  updateFilters(Object.fromEntries(keys.map((key) => [key, null])));
  getElement("metric").focus();
}

export function initialiseThresholds() {
  getElement("analysis").hidden = getElement("glossary").hidden = !metrics.length;
  if (!metrics.length) return;
  setChildren(
    getElement("metric"),
    metrics.map(({ name }) => createOption(name)),
  );
  getElement("metric").onchange = ({ target }) => updateFilters({ metric: target.value, bin: null });
  setChildren(getElement("chosen-thresholds"), createThresholdFields(getChosenMetric));
  const createEntry = (metric) =>
    createHtml(
      "li",
      {},
      createHtml("b", {}, metric.name),
      createHtml("span", {}, metric.legend),
      createThresholdFields(() => metric),
    );
  setChildren(getElement("metric-list"), metrics.map(createEntry));
}

export function renderThresholds() {
  getElement("metric").value = getChosenMetric()?.name;
  getElement("legend").textContent = getChosenMetric()?.legend;
  for (const { field, bound, getMetric } of thresholdFields) {
    const limit = getThreshold(getMetric(), bound);
    // An equal value keeps its spelling, so that typing "0.0" is not interrupted.
    if (!Object.is(field.valueAsNumber + 0, limit + 0)) field.value = Number.isFinite(limit) ? limit : "";
    field.ariaLabel = `${getMetric().name}: ${bound.label}`;
  }
}
