// The table of files. Only one page of rows is in the document, which keeps ten thousand files quick.
import {
  createLossBars,
  createFailures,
  createPathLabel,
  createWarnings,
  createScore,
  createVerdictBadge,
} from "./cells.js";
import { findDiagnosingMetric, getLosses, getResult, metrics, rows } from "./data.js";
import { createHtml, getElement, setChildren } from "./elements.js";
import { abbreviateUnit, formatInteger } from "./format.js";
import { getChosenMetric, getSetting, updateFilters, updateSettings } from "./state.js";
import { createThumbnails } from "./thumbnails.js";
import { listThresholds } from "./verdicts.js";

const PAGE_ROWS = 50;
const MAX_ROOMY_METRICS = 4;
const MAX_LISTED_LOSSES = 3;
const MAX_LISTED_WARNINGS = 1;

function createMetricColumn(metric) {
  const hasIntervals = rows.some((row) => getResult(row, metric)?.interval);
  const limits = listThresholds([metric]).map(({ bound, limit }) => `${bound.label} ${limit}`);
  return {
    key: `metric:${metric.name}`,
    title: metric.name,
    subtitle: [
      createHtml("div", {}, hasIntervals ? "(90% interval)" : abbreviateUnit(metric.unit)),
      `${metric.higherIsBetter ? "high" : "low"} is good`,
      limits.map((text) => createHtml("em", {}, text)),
    ],
    tooltip: metric.legend,
    kind: "number",
    startsDescending: !metric.higherIsBetter,
    createCell: (row) => createScore(getResult(row, metric)),
  };
}

function listColumns() {
  const chosen = getChosenMetric();
  const diagnosing = findDiagnosingMetric(chosen);
  const lossColumn = diagnosing && {
    key: "losses",
    title: "Score reduced by",
    subtitle: `each cause’s cost in ${diagnosing.name}`,
    kind: "losses",
    createCell: (row) => createLossBars(getLosses(row, diagnosing).slice(0, MAX_LISTED_LOSSES)),
  };
  return [
    {
      key: "",
      title: "Verdict",
      subtitle: chosen && `then by ${chosen.name}`,
      kind: "verdict",
      createCell: createVerdictBadge,
    },
    rows.some((row) => row.isSampled) && {
      title: "Preview",
      subtitle: `cloud, and map of ${chosen.name}`,
      kind: "preview",
      createCell: (row) => createThumbnails(row, chosen),
    },
    {
      key: "file",
      title: "File",
      kind: "name",
      createCell: (row) => [
        createHtml("button", { id: `file-${row.index}`, "aria-haspopup": "dialog" }, createPathLabel(row.path)),
        createFailures(row),
        createWarnings(row, MAX_LISTED_WARNINGS),
      ],
    },
    rows.some((row) => row.points !== null) && {
      key: "points",
      title: "Points",
      kind: "number",
      createCell: (row) => row.points !== null && formatInteger(row.points),
    },
    ...metrics.flatMap((metric) => [createMetricColumn(metric), metric === diagnosing && lossColumn]),
  ].filter(Boolean);
}

function createHeading({ key, title, subtitle, tooltip, kind, startsDescending = false }) {
  const isSorted = key === getSetting("sort");
  const isReversed = Boolean(getSetting("reverse"));
  const order = startsDescending === isReversed ? "ascending" : "descending";
  const click = () => updateFilters({ sort: key || null, reverse: isSorted && !isReversed ? 1 : null });
  return createHtml(
    "th",
    { class: kind, scope: "col", title: tooltip, "aria-sort": isSorted ? order : undefined },
    key === undefined ? title : createHtml("button", { id: `sort-${key}`, click }, title),
    createHtml("small", {}, subtitle),
  );
}

function createTableRow(row, columns) {
  const createCell = (column) =>
    createHtml("td", { class: column.kind, "data-title": column.title }, column.createCell(row));
  // Selecting a name with the mouse also ends in a click.
  const click = (event) =>
    (event.detail === 0 || getSelection().isCollapsed) && updateSettings({ file: row.index }, true);
  return createHtml("tr", { class: row.verdict, click }, columns.map(createCell));
}

function renderPager(page, pageCount) {
  getElement("pager").hidden = pageCount < 2;
  for (const [id, target] of [
    ["previous", page - 1],
    ["next", page + 1],
  ]) {
    const exists = target >= 0 && target < pageCount;
    getElement(id).ariaDisabled = !exists; // a disabled button would lose the focus
    getElement(id).onclick = () => {
      if (!exists) return;
      updateSettings({ page: target });
      getElement("files").scrollIntoView();
    };
  }
}

export function renderTable(selected) {
  const columns = listColumns();
  const pageCount = Math.ceil(selected.length / PAGE_ROWS);
  const page = Math.max(0, Math.min(Number.parseInt(getSetting("page")) || 0, pageCount - 1));
  const start = page * PAGE_ROWS;
  const visible = selected.slice(start, start + PAGE_ROWS);
  getElement("table").className = metrics.length > MAX_ROOMY_METRICS ? "compact" : "";
  setChildren(getElement("head"), columns.map(createHeading));
  setChildren(
    getElement("rows"),
    visible.map((row) => createTableRow(row, columns)),
  );
  const [first, last, total] = [start + 1, start + visible.length, selected.length].map(formatInteger);
  getElement("position").textContent = visible.length ? `${first} to ${last} of ${total}` : "No file matches";
  renderPager(page, pageCount);
}
