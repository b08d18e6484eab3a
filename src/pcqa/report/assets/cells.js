// How the table and the dialog show a verdict, a score and its losses.
import { getQualityColour, toCssColour } from "./colours.js";
import { createHtml, createSwatch } from "./elements.js";

export const createVerdictBadge = ({ verdict }) =>
  verdict && createHtml("span", { class: `badge ${verdict}` }, verdict);

export function createScore(result) {
  if (!result) return [];
  const { metric, score, text, interval, breach, note } = result;
  if (Number.isNaN(score)) {
    return createHtml(
      "span",
      { class: breach ? "breach" : "quiet", title: note ?? undefined },
      result.isExempt ? "n/a" : text,
    );
  }
  return [
    metric.isPercent && createSwatch(toCssColour(getQualityColour(Math.min(score, 100)))),
    createHtml(breach || metric.isPercent ? "b" : "span", { class: breach ? "breach" : undefined }, text),
    interval && createHtml("small", { title: "90% interval" }, `(${interval})`),
  ];
}

export function createBar(label, value, percentage) {
  return [
    createHtml("span", {}, label),
    createHtml("span", { class: "number" }, value),
    createHtml("i", { style: { width: `${Math.min(percentage, 100)}%` } }),
  ];
}

export const createLossBars = (losses) =>
  losses.map(({ cause, loss }) => createHtml("div", { class: "bar" }, createBar(cause, `−${loss.toFixed(0)}`, loss)));

export function createPathLabel(path) {
  const start = path.lastIndexOf("/", path.length - 2) + 1;
  return [start && createHtml("small", {}, path.slice(0, start)), createHtml("span", {}, path.slice(start))];
}

export const createFailures = (row) =>
  [row.error, ...row.breaches].map((text) => text && createHtml("p", { class: "error" }, text));

export function createWarnings({ warnings }, maxCount = Infinity) {
  const omitted = warnings.length > maxCount && ` (and ${warnings.length - maxCount} more)`;
  return warnings
    .slice(0, maxCount)
    .map((text, index) => createHtml("p", { class: "warning" }, `warning: ${text}`, index === maxCount - 1 && omitted));
}
