// The selected rows as a CSV file, or as a list of paths on the clipboard.
import { getLosses, getResult, metrics } from "./data.js";
import { createHtml, getElement } from "./elements.js";
import { formatCount } from "./format.js";

const FORMULA_START = /^[\s"]*[=+\-@]/;

/** Text that a spreadsheet would run as a formula gets a leading apostrophe, as in the command's CSV. */
function formatCsvCell(cell) {
  if (typeof cell === "number") return Number.isNaN(cell) ? "" : String(cell).replace("Infinity", "inf");
  return cell ? `"${(FORMULA_START.test(cell) ? `'${cell}` : cell).replaceAll('"', '""')}"` : "";
}

function listMetricColumns(metric, selected) {
  const causes = new Set(selected.flatMap((row) => getLosses(row, metric).map(({ cause }) => cause)));
  return [
    [metric.name, (row) => getResult(row, metric)?.score],
    ...[...causes].map((name) => [
      `${metric.name} reduced by ${name}`,
      (row) => getLosses(row, metric).find(({ cause }) => cause === name)?.loss,
    ]),
  ];
}

function formatCsv(selected) {
  const columns = [
    ["path", (row) => row.path],
    ["points", (row) => row.points],
    ["verdict", (row) => row.verdict],
    ["breaches", (row) => row.breaches.join("; ")],
    ...metrics.flatMap((metric) => listMetricColumns(metric, selected)),
    ["warnings", (row) => row.warnings.join("; ")],
    ["error", (row) => row.error],
  ];
  const lines = [columns.map(([title]) => title), ...selected.map((row) => columns.map(([, getCell]) => getCell(row)))];
  return lines.map((cells) => `${cells.map(formatCsvCell).join(",")}\r\n`).join("");
}

function downloadCsv(selected) {
  const href = URL.createObjectURL(new Blob([formatCsv(selected)], { type: "text/csv;charset=utf-8" }));
  createHtml("a", { href, download: "pcqa-files.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

async function copyPaths(selected) {
  // With "./" it is the same path, but neither a formula nor a command's option.
  const text = selected.map(({ path }) => `${FORMULA_START.test(path) ? "./" : ""}${path}\n`).join("");
  try {
    await navigator.clipboard.writeText(text);
    getElement("export-status").textContent = `Copied ${formatCount(selected.length, "path")}.`;
  } catch {
    getElement("export-status").textContent = "The browser denied the clipboard. Copy the selected text.";
    Object.assign(getElement("path-list"), { hidden: false, value: text }).focus();
    getElement("path-list").select();
  }
}

export function renderExport(selected) {
  const disabled = !selected.length;
  const textContent = `Copy ${formatCount(selected.length, "path")}`;
  Object.assign(getElement("copy"), { disabled, textContent, onclick: () => copyPaths(selected) });
  Object.assign(getElement("download"), { disabled, onclick: () => downloadCsv(selected) });
  getElement("export-status").textContent = "";
  getElement("path-list").hidden = true;
}
