// The headline: how many files are rejected, and by which thresholds.
import { metrics, rows } from "./data.js";
import { createHtml, getElement, setChildren } from "./elements.js";
import { formatCount, formatInteger } from "./format.js";
import { resetThresholds } from "./thresholds.js";
import { formatFlags, getCommandThreshold, isRejected, listThresholds } from "./verdicts.js";

function describeCounts(hasThresholds) {
  const countRows = (verdict) => rows.filter((row) => row.verdict === verdict).length;
  const warningCount = rows.filter((row) => row.warnings.length).length;
  return [
    [countRows("fail"), "beyond a threshold"],
    [countRows("error"), "could not be scored"],
    [countRows("pass"), "passed"],
    [countRows(""), hasThresholds ? "not checked, since no threshold applies" : "scored"],
    [warningCount, "with warnings"],
  ]
    .filter(([count]) => count)
    .map(([count, text]) => `${formatInteger(count)} ${text}`)
    .join(" · ");
}

export function renderSummary() {
  const flags = formatFlags(listThresholds());
  const commandFlags = formatFlags(listThresholds(metrics, getCommandThreshold));
  const rejectedCount = rows.filter(isRejected).length;
  const total = formatCount(rows.length, "file");
  getElement("summary").className = rejectedCount ? "fail" : flags ? "pass" : "";
  getElement("headline").textContent =
    rejectedCount || flags ? `${formatInteger(rejectedCount)} of ${total} rejected` : total;
  getElement("counts").textContent = describeCounts(Boolean(flags));
  const formatCode = (text) => (text ? createHtml("code", {}, text) : "none");
  const reset = createHtml("button", { id: "reset-thresholds", click: resetThresholds }, "Restore");
  const absent = "The command set no threshold. Enter one below to find the files beyond it.";
  setChildren(
    getElement("gate"),
    flags !== commandFlags && ["Thresholds changed on this page: ", formatCode(flags), ". "],
    commandFlags || flags ? ["The command’s thresholds: ", formatCode(commandFlags), " "] : metrics.length && absent,
    flags !== commandFlags && reset,
  );
}
