// The controls that filter the rows.
import { rows } from "./data.js";
import { createHtml, createOption, getElement, setChildren } from "./elements.js";
import { formatInteger } from "./format.js";
import { getChosenBin, getRowGroupKey, ROW_GROUPS } from "./selection.js";
import { getChosenMetric, getSetting, updateFilters } from "./state.js";

export function initialiseFilters() {
  getElement("search").oninput = ({ target }) => updateFilters({ search: target.value || null });
  getElement("cause").onchange = ({ target }) => updateFilters({ cause: target.value || null });
  getElement("clear-filters").onclick = () => {
    updateFilters({ show: null, cause: null, search: null, bin: null });
    getElement("search").focus();
  };
}

function createGroupButton([key, { title, contains }]) {
  const count = rows.filter(contains).length;
  const isChosen = key === getRowGroupKey();
  const attributes = { id: `show-${key}`, "aria-pressed": isChosen, click: () => updateFilters({ show: key }) };
  return (
    (count || isChosen) && createHtml("button", attributes, `${title} `, createHtml("b", {}, formatInteger(count)))
  );
}

export function renderFilters(causes) {
  setChildren(getElement("groups"), Object.entries(ROW_GROUPS).map(createGroupButton));
  const createCauseOption = ({ key, name, count }) => createOption(key, `${name} (${formatInteger(count)})`);
  const groups = [...Map.groupBy(causes, ({ group }) => group)].map(([label, members]) =>
    createHtml("optgroup", { label }, members.map(createCauseOption)),
  );
  const cause = causes.find(({ key }) => key === getSetting("cause"));
  setChildren(getElement("cause"), createOption("", "Any cause"), groups).value = cause?.key ?? "";
  getElement("cause").hidden = !causes.length;
  if (getElement("search").value !== getSetting("search")) getElement("search").value = getSetting("search");
  const bin = getChosenBin();
  getElement("active-filters").textContent = [
    cause && `${cause.group}: ${cause.name}`,
    bin && `${getChosenMetric().name} from ${bin.low} to ${bin.high}`,
  ]
    .filter(Boolean)
    .join(" · ");
  getElement("clear-filters").hidden = !(bin || cause || getSetting("search") || getRowGroupKey() !== "all");
}
