// Round ticks, and the bins of a metric's histogram.
import { getScore, rows } from "./data.js";
import { formatNumber } from "./format.js";

const BIN_COUNT = 20;
const MIN_LOGARITHMIC_RATIO = 100;
const MAX_DECADES = 9;

export function getExtent(values) {
  const low = values.reduce((a, b) => Math.min(a, b));
  const high = values.reduce((a, b) => Math.max(a, b));
  const margin = Math.abs(low) / 20 || 1;
  return high - low > Math.abs(high) * 1e-9 ? [low, high] : [low && low - margin, high + margin];
}

/** Return round numbers, about `count` steps apart, from at most `low` to at least `high`. */
export function computeTicks([low, high], count, minStep = 0) {
  const rawStep = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rawStep));
  const step = Math.max(minStep, power * [1, 2, 5, 10].find((factor) => factor * power >= rawStep * 0.999));
  const first = Math.floor(low / step);
  const length = Math.ceil(high / step) - first + 1;
  return Array.from({ length }, (_, index) => Number(formatNumber((first + index) * step, 14)));
}

/** Return 1, 2, 5, 10 and so on, from at most `low` to at least `high`. */
function computeLogarithmicTicks([low, high]) {
  const last = Math.ceil(Math.log10(high));
  const first = Math.max(Math.floor(Math.log10(low)), last - MAX_DECADES);
  const decades = Array.from({ length: last - first }, (_, index) => first + index);
  return [
    ...decades.flatMap((exponent) => [1, 2, 5].map((digit) => Number(`${digit}e${exponent}`))),
    Number(`1e${last}`),
  ];
}

/** Return the `edges` of the metric's bins, and `getBin(row)`, which is -1 if the row has no finite score. */
export function computeBins(metric) {
  const scores = rows.map((row) => getScore(row, metric)).filter(Number.isFinite);
  const positive = scores.filter((score) => score > 0);
  const [low, high] = positive.length ? getExtent(positive) : [1, 1];
  const isLogarithmic = !metric.isPercent && scores.every((score) => score >= 0) && high / low > MIN_LOGARITHMIC_RATIO;
  let edges = [];
  if (isLogarithmic) edges = computeLogarithmicTicks([low, high]);
  else if (scores.length) edges = computeTicks(getExtent(metric.isPercent ? [0, 100, ...scores] : scores), BIN_COUNT);
  if (isLogarithmic && scores.some((score) => score < edges[0])) edges.unshift(0);
  const getBin = (row) => {
    const score = getScore(row, metric);
    const index = edges.findLastIndex((edge) => edge <= score);
    return Number.isFinite(score) ? Math.max(0, Math.min(index, edges.length - 2)) : -1;
  };
  return { edges, isLogarithmic, getBin };
}
