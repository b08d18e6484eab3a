// The batch's results, from `page_data.py`.
import { getElement } from "./elements.js";

export const report = JSON.parse(getElement("data").textContent);
export const { metrics } = report;
const getText = (index) => (index === null ? null : report.texts[index]);

function decodeResult([metricIndex, score, text, optional = {}], index, details) {
  return {
    metric: metrics[metricIndex],
    index,
    score: Number(score),
    text: text.includes("e+") ? String(Number(text)) : text.replace(/^(-?)inf$/, "$1∞"),
    interval: optional.interval,
    losses: (optional.losses ?? []).map(([cause, loss]) => ({ cause: getText(cause), loss })),
    note: getText(optional.notes?.[0] ?? null),
    isExempt: Boolean(optional.isExempt),
    details: details?.[index],
  };
}

export const rows = report.rows.map((row, index) => ({
  ...row,
  index,
  reference: getText(row.reference),
  error: getText(row.error),
  warnings: row.warnings.map(getText),
  results: row.results.map((cell, resultIndex) => decodeResult(cell, resultIndex, row.details)),
}));

export const getResult = (row, metric) => row.results.find((result) => result.metric === metric);
export const getScore = (row, metric) => getResult(row, metric)?.score ?? NaN;

/** Return the metric whose losses explain the rows: `metric` if it has any, or else the first that does. */
export const findDiagnosingMetric = (metric) =>
  [metric, ...metrics].find((candidate) => rows.some((row) => getResult(row, candidate)?.losses.length));
export const getLosses = (row, metric) => getResult(row, metric)?.losses ?? [];
