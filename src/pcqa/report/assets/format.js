// Numbers as text.

export const formatNumber = (number, digits = 6) => String(Number(number.toPrecision(digits)));
export const formatInteger = (count) => count.toLocaleString("en");
export const formatCount = (count, noun) => `${formatInteger(count)} ${noun}${count === 1 ? "" : "s"}`;
export const formatAxisTitle = (metric) => `${metric.name} (${describeDirection(metric)})`;
export const describeDirection = (metric) =>
  `${metric.unit ? `${metric.unit}, ` : ""}${metric.higherIsBetter ? "higher" : "lower"} is better`;
export const abbreviateUnit = (unit) => unit.replace(/ per square (?:file )?(\w+)/, " / $1²").replace("metre²", "m²");
