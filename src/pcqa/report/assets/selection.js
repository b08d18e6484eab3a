// The rows that the filters select, in the chosen order.
import { computeBins } from "./bins.js";
import { findDiagnosingMetric, getLosses, getResult, getScore, metrics, rows } from "./data.js";
import { getChosenMetric, getSetting } from "./state.js";
import { isRejected } from "./verdicts.js";

/** Clean clouds have small losses too, which are not causes to act on. */
export const MIN_NOTABLE_LOSS = 5;
const collator = new Intl.Collator("en", { numeric: true });

export const ROW_GROUPS = {
  all: { title: "All files", contains: () => true },
  rejected: { title: "Rejected", contains: isRejected },
  pass: { title: "Passed", contains: (row) => row.verdict === "pass" },
  error: { title: "Not scored", contains: (row) => row.verdict === "error" },
  warning: { title: "With warnings", contains: (row) => row.warnings.length > 0 },
};
export const getRowGroupKey = () => (Object.hasOwn(ROW_GROUPS, getSetting("show")) ? getSetting("show") : "all");

/** Return the filters by cause: each threshold that a file fails, and each loss. */
export function listCauses() {
  const diagnosing = findDiagnosingMetric(getChosenMetric());
  const getNotableLosses = (row) => getLosses(row, diagnosing).filter(({ loss }) => loss >= MIN_NOTABLE_LOSS);
  const names = [...new Set(rows.flatMap((row) => getNotableLosses(row).map(({ cause }) => cause)))];
  const createCause = (kind, group, name, contains) => ({ key: `${kind}:${name}`, kind, group, name, contains });
  return [
    ...metrics.map((metric) =>
      createCause("threshold", "Fails the threshold of", metric.name, (row) => getResult(row, metric)?.breach),
    ),
    ...names.map((name) =>
      createCause("main", "Largest score reduction", name, (row) => getNotableLosses(row)[0]?.cause === name),
    ),
    ...names.map((name) =>
      createCause("any", `Reduces the score by ${MIN_NOTABLE_LOSS} or more`, name, (row) =>
        getNotableLosses(row).some(({ cause }) => cause === name),
      ),
    ),
  ]
    .map((cause) => ({ ...cause, count: rows.filter(cause.contains).length }))
    .filter((cause) => cause.count || cause.key === getSetting("cause"));
}

export function matchesSearch(row) {
  row.searchText ??= [row.path, row.error, ...row.warnings, ...row.results.map(({ note }) => note)]
    .join("\n")
    .toLowerCase();
  return row.searchText.includes(getSetting("search").toLowerCase());
}

/** Return the chosen bin of the histogram, if there is one. */
export function getChosenBin() {
  if (!getSetting("bin") || !metrics.length) return null;
  const { edges, getBin } = computeBins(getChosenMetric());
  const index = Number(getSetting("bin"));
  if (!(index + 1 in edges && index in edges)) return null;
  return { low: edges[index], high: edges[index + 1], contains: (row) => getBin(row) === index };
}

const getGoodness = (row, metric) => getScore(row, metric) * (metric?.higherIsBetter ? 1 : -1);

/** Return a function from a row to its sort keys. In ascending order the worst row comes first. */
function createSortKeyGetter(column) {
  const chosen = getChosenMetric();
  const metric = metrics.find(({ name }) => column === `metric:${name}`);
  if (metric) return (row) => [getGoodness(row, metric)];
  if (column === "file") return (row) => [row.path];
  if (column === "points") return (row) => [row.points ?? NaN];
  const diagnosing = findDiagnosingMetric(chosen);
  if (column === "losses") return (row) => [getLosses(row, diagnosing)[0]?.cause ?? NaN, getGoodness(row, diagnosing)];
  return (row) => [{ error: 0, fail: 1 }[row.verdict] ?? 2, getGoodness(row, chosen)];
}

/** A missing key, which is NaN, comes last in both directions. */
function compareKeys(first, second, direction) {
  for (const [index, a] of first.entries()) {
    const b = second[index];
    const missingOrder = Number.isNaN(a) - Number.isNaN(b);
    const order = missingOrder || direction * (typeof a === "string" ? collator.compare(a, b) : (a > b) - (a < b));
    if (order) return order;
  }
  return 0;
}

export function selectRows(causes) {
  const filters = [ROW_GROUPS[getRowGroupKey()], causes.find(({ key }) => key === getSetting("cause")), getChosenBin()];
  const getKeys = createSortKeyGetter(getSetting("sort"));
  const direction = getSetting("reverse") ? -1 : 1;
  return rows
    .filter((row) => matchesSearch(row) && filters.every((filter) => !filter || filter.contains(row)))
    .map((row) => ({ row, keys: getKeys(row) }))
    .sort((a, b) => compareKeys(a.keys, b.keys, direction))
    .map(({ row }) => row);
}
