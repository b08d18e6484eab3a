// The text around the 3D view: its legend, its scale, and coordinates in the file's units.
import { computeTicks } from "./bins.js";
import { FLAGGED_QUALITY, getQualityColour, NO_VALUE, QUALITY_GRADIENT, toCssColour } from "./colours.js";
import { createHtml, createSwatch, getElement, setChildren } from "./elements.js";
import { formatCount, formatInteger, formatNumber } from "./format.js";

const MAX_SCALE_BAR_PIXELS = 120;

function formatCoordinate({ origin, steps }, axis, position) {
  const decimals = Math.min(Math.max(-Math.floor(Math.log10(20 * steps[axis])), 0), 20);
  return `${"xyz"[axis]} = ${(origin[axis] + steps[axis] * position).toFixed(decimals)}`;
}

export function renderMapLegend(preview, result) {
  const map = preview.maps[result?.index];
  if (!map)
    return setChildren(
      getElement("map-legend"),
      preview.colours ? "The file’s own colours." : "The file has no colours.",
    );
  const { metric } = result;
  const values = [map.worst, (map.worst + map.best) / 2, map.best].map((value) => formatNumber(value, 3));
  const isFlagged = (quality) => quality < FLAGGED_QUALITY;
  setChildren(
    getElement("map-legend"),
    createHtml("div", { class: "ramp", style: { background: QUALITY_GRADIENT } }),
    createHtml(
      "div",
      { class: "ramp-labels" },
      [`${values[0]} worst`, values[1], `${values[2]} best`].map((text) => createHtml("span", {}, text)),
    ),
    createHtml(
      "p",
      {},
      `${metric.name}: ${metric.mapNote ?? "its value at each point"}. `,
      metric.isMapSquared && "The scale is that of its square root. ",
      result.breach && "The colours have a fixed scale, which does not follow the threshold. ",
      map.qualities.some(isFlagged)
        ? "Points from yellow to red are flagged."
        : "No point is in the worse half of the scale.",
    ),
    map.qualities.includes(NO_VALUE) &&
      createHtml("p", {}, createSwatch(toCssColour(getQualityColour(NO_VALUE))), "no value at this point"),
  );
}

export function describeSample({ count, maps }, pointCount) {
  if (!(pointCount > count)) return `All ${formatCount(count, "point")}.`;
  const bias = maps.some(Boolean) ? " Flagged points are kept first, so they look denser than they are." : "";
  return `A sample of ${formatInteger(count)} of the ${formatCount(pointCount, "point")}.${bias}`;
}

export function renderViewLabels(scene, canvasHeight) {
  const { preview, section } = scene;
  const unitsPerPixel = (2 * scene.radius * preview.steps[0]) / (scene.camera.zoom * canvasHeight);
  const length = computeTicks([0, 0.4 * MAX_SCALE_BAR_PIXELS * unitsPerPixel], 1)[1];
  getElement("scale-bar").style.width = `${length / unitsPerPixel}px`;
  getElement("scale-bar").textContent = `${length} file unit${length === 1 ? "" : "s"}`;
  const centre = scene.target.clone().applyMatrix4(scene.model.clone().invert()).toArray();
  getElement("view-centre").textContent =
    `centre: ${centre.map((position, axis) => formatCoordinate(preview, axis, position)).join(", ")}`;
  if (!section) return;
  const labels = {
    "section-position": formatCoordinate(preview, section.axis, section.centre),
    "section-thickness": formatNumber(section.thickness * preview.steps[section.axis], 2),
  };
  for (const [id, text] of Object.entries(labels))
    getElement(`${id}-text`).textContent = getElement(id).ariaValueText = text;
}
