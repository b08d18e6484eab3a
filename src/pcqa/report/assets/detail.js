// The dialog of one file: its verdict, its 3D view and every result.
import { createLossBars, createFailures, createWarnings, createScore, createVerdictBadge } from "./cells.js";
import { report, rows } from "./data.js";
import { createHtml, getElement, setChildren } from "./elements.js";
import { formatCount, formatNumber } from "./format.js";
import { hasPreview, loadPreview } from "./preview.js";
import { getChosenMetric, getSetting, updateSettings } from "./state.js";
import { closeViewer, openViewer } from "./viewer.js";

const dialog = getElement("detail");
let shownRow = null;

function formatDetail(value) {
  if (typeof value === "string") return value;
  const roundNumber = (_, item) =>
    typeof item === "number" && Math.abs(item) < 1e4 ? Number(formatNumber(item)) : item;
  return JSON.stringify(value, roundNumber);
}

function createResultSection(result) {
  const { metric, interval, losses, note, details } = result;
  const entries = Object.entries(details ?? {}).map(([key, value]) => [
    createHtml("dt", {}, key.replaceAll("_", " ")),
    createHtml("dd", {}, formatDetail(value)),
  ]);
  return createHtml(
    "section",
    {},
    createHtml(
      "h3",
      {},
      createHtml("span", {}, metric.name),
      createHtml("span", { class: "number" }, createScore(result)),
    ),
    createHtml("p", { class: "quiet" }, metric.legend, interval && " In brackets: the 90% interval."),
    note && createHtml("p", {}, note),
    losses.length && [createHtml("p", {}, "The score is reduced by:"), createLossBars(losses)],
    entries.length && createHtml("details", {}, createHtml("summary", {}, "Details"), createHtml("dl", {}, entries)),
  );
}

function describeMissingPreview(row) {
  if (row.error !== null) return "No 3D view: the file could not be scored.";
  if (!row.isSampled) return "No 3D view: the batch ran without pictures=True, or the file has no points.";
  return `No 3D view: the page holds at most ${report.maxPreviewMegabytes} MB of points, which go to the rejected and the worst files first. Run the command on this file alone to see it.`;
}

async function showRow(row) {
  const facts = [
    row.points !== null && formatCount(row.points, "point"),
    row.reference && `reference: ${row.reference}`,
    row.results.length && !row.details && "details omitted to limit the page’s size: see --format json",
  ];
  setChildren(getElement("detail-title"), createVerdictBadge(row), row.path);
  setChildren(
    getElement("detail-messages"),
    createHtml("p", { class: "quiet" }, facts.filter(Boolean).join(" · ")),
    createFailures(row),
  );
  setChildren(getElement("detail-results"), createWarnings(row), row.results.map(createResultSection));
  getElement("viewer").hidden = !hasPreview(row);
  getElement("no-preview").textContent = hasPreview(row) ? "" : describeMissingPreview(row);
  if (!dialog.open) dialog.showModal();
  const preview = hasPreview(row) && (await loadPreview(row));
  if (preview && row === shownRow) openViewer(row, preview, getChosenMetric());
}

export function initialiseDetail() {
  getElement("close").onclick = () => dialog.close();
  dialog.onclose = () => {
    if (!shownRow || dialog.open) return; // Back has closed it, or Forward has opened it again
    if (history.state?.hasPreviousEntry) history.back();
    else updateSettings({ file: null });
  };
}

export function renderDetail(selected) {
  const row = rows[Number.parseInt(getSetting("file"))] ?? null;
  for (const [id, offset] of [
    ["previous-file", -1],
    ["next-file", 1],
  ]) {
    const neighbour = selected.includes(row) && selected[selected.indexOf(row) + offset];
    getElement(id).ariaDisabled = !neighbour;
    getElement(id).onclick = () => neighbour && updateSettings({ file: neighbour.index });
  }
  if (row === shownRow && dialog.open === Boolean(row)) return;
  const previousRow = shownRow;
  shownRow = row;
  closeViewer();
  if (row) return showRow(row);
  dialog.close();
  getElement(`file-${previousRow?.index}`)?.focus();
}
