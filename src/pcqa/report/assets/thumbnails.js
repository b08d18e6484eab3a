// A row's images of its cloud and of the chosen metric's map, drawn when they scroll into view.
import { drawOnCanvas } from "./canvas_renderer.js";
import { getResult } from "./data.js";
import { createHtml } from "./elements.js";
import { hasPreview, loadPreview } from "./preview.js";
import { PointScene } from "./scene.js";

const THUMBNAIL_PIXELS = 144;
const THUMBNAIL_LEVELS = 4;
const pendingThumbnails = new Map();
const thumbnailObserver = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      thumbnailObserver.unobserve(target);
      pendingThumbnails.get(target)?.();
    }
  },
  { rootMargin: "1200px" },
);

function createThumbnail(scene, map, label) {
  const canvas = createHtml("canvas", {
    width: THUMBNAIL_PIXELS,
    height: THUMBNAIL_PIXELS,
    role: "img",
    "aria-label": label,
  });
  scene.setMap(map);
  drawOnCanvas(canvas, scene, 1);
  return canvas;
}

async function drawThumbnails(container, row, metric) {
  const scene = new PointScene(await loadPreview(row, THUMBNAIL_LEVELS));
  const map = scene.preview.maps[getResult(row, metric)?.index];
  container.append(
    createThumbnail(scene, null, "The cloud"),
    map ? createThumbnail(scene, map, `The map of ${metric.name}`) : createHtml("small", {}, "no map"),
  );
}

/** Forget the thumbnails of rows that are about to be replaced. */
export function cancelThumbnails() {
  thumbnailObserver.disconnect();
  pendingThumbnails.clear();
}

export function createThumbnails(row, metric) {
  if (!hasPreview(row)) return row.isSampled && createHtml("small", {}, "no preview: the page is at its size limit");
  const container = createHtml("div", { class: "thumbnails" });
  pendingThumbnails.set(container, () => drawThumbnails(container, row, metric));
  thumbnailObserver.observe(container);
  return container;
}
