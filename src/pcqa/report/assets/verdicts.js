// Which files fail, by the rules of `Gate`: the command's thresholds, with the reader's changes.
import { metrics, rows } from "./data.js";
import { formatNumber } from "./format.js";
import { getSetting } from "./state.js";

export const BOUNDS = [
  { key: "min", label: "fail under", flag: "--fail-under", word: "below", isBreached: (score, limit) => score < limit },
  { key: "max", label: "fail over", flag: "--fail-over", word: "above", isBreached: (score, limit) => score > limit },
];
export const getThresholdKey = (metric, bound) => `${bound.key}:${metric.name}`;

/** Return the threshold, or NaN if there is none. */
export const getThreshold = (metric, bound) =>
  Number.parseFloat(getSetting(getThresholdKey(metric, bound), metric[bound.key]));
export const getCommandThreshold = (metric, bound) => Number.parseFloat(metric[bound.key]);

export const listThresholds = (selected = metrics, getLimit = getThreshold) =>
  selected
    .flatMap((metric) => BOUNDS.map((bound) => ({ metric, bound, limit: getLimit(metric, bound) })))
    .filter(({ limit }) => !Number.isNaN(limit));

export const formatFlags = (thresholds) =>
  thresholds.map(({ metric, bound, limit }) => `${bound.flag} ${metric.name}=${limit}`).join(" ");
let assignedFlags = null;

function describeBreach(result, thresholds) {
  const { metric, score, text } = result;
  const applicable = result.isExempt ? [] : thresholds.filter((threshold) => threshold.metric === metric);
  if (applicable.length && Number.isNaN(score)) return `${metric.name} is undefined, so it cannot pass`;
  const breached = applicable.find(({ bound, limit }) => bound.isBreached(score, limit));
  if (!breached) return null;
  // The rounded score may equal the threshold, or lie on its other side.
  const shown =
    breached.bound.isBreached(Number(text), breached.limit) || !Number.isFinite(score) ? text : formatNumber(score, 12);
  return `${metric.name} ${shown} is ${breached.bound.word} ${breached.limit}`;
}

/** Set each result's `breach`, and each row's `breaches` and `verdict`: error, fail, pass, or "" if not checked. */
export function assignVerdicts() {
  const thresholds = listThresholds();
  if (assignedFlags === formatFlags(thresholds)) return;
  assignedFlags = formatFlags(thresholds);
  const isChecked = (result) => !result.isExempt && thresholds.some(({ metric }) => metric === result.metric);
  for (const row of rows) {
    for (const result of row.results) result.breach = describeBreach(result, thresholds);
    row.breaches = row.results.map((result) => result.breach).filter(Boolean);
    if (row.error !== null) row.verdict = "error";
    else row.verdict = row.breaches.length ? "fail" : row.results.some(isChecked) ? "pass" : "";
  }
}

export const isRejected = (row) => row.verdict === "fail" || row.verdict === "error";
