// The 3D view and its controls.
import { drawOnCanvas } from "./canvas_renderer.js";
import { getResult } from "./data.js";
import { createOption, getElement, setChildren } from "./elements.js";
import { createNavigation } from "./navigation.js";
import { findWorstRegion } from "./point_statistics.js";
import { PointScene } from "./scene.js";
import { describeSample, renderMapLegend, renderViewLabels } from "./viewer_labels.js";
import { createWebGlRenderer } from "./webgl_renderer.js";

const WORST_REGION_ZOOM = 5;
const viewCanvas = getElement("view");
/** One renderer serves every file, since a browser allows few WebGL contexts. */
let drawScene;
let view = null;
let isDrawRequested = false;

function drawView() {
  isDrawRequested = false;
  const { clientWidth, clientHeight } = viewCanvas;
  if (!view || !clientHeight) return;
  const pixelRatio = drawScene === drawOnCanvas ? 1 : Math.min(devicePixelRatio, 2);
  const [width, height] = [clientWidth, clientHeight].map((side) => Math.round(side * pixelRatio));
  if (viewCanvas.width !== width || viewCanvas.height !== height) Object.assign(viewCanvas, { width, height });
  view.scene.aspect = width / height;
  drawScene(viewCanvas, view.scene, pixelRatio);
  renderViewLabels(view.scene, clientHeight);
  viewCanvas.ariaBusy = false;
}

function requestDraw() {
  viewCanvas.ariaBusy = true;
  if (!isDrawRequested) requestAnimationFrame(drawView);
  isDrawRequested = true;
}

function applyColouring({ scene, row }) {
  const result = row.results[getElement("colouring").value];
  scene.setMap(scene.preview.maps[result?.index]);
  view.worstIndex = scene.qualities ? findWorstRegion(scene.preview, scene.qualities) : -1;
  getElement("find-worst").disabled = view.worstIndex < 0;
  getElement("hidden-faults").disabled = !scene.qualities;
  renderMapLegend(scene.preview, result);
}

function applySliders({ scene }) {
  const axis = Number.parseInt(getElement("section-axis").value);
  const centre = getElement("section-position").valueAsNumber * scene.preview.extent[axis];
  const thickness = 10 ** getElement("section-thickness").valueAsNumber * (scene.preview.extent[axis] || 1);
  scene.section = Number.isNaN(axis) ? null : { axis, centre, thickness };
  scene.pointScale = 2 ** getElement("point-size").valueAsNumber;
  scene.showsHiddenFaults = getElement("hidden-faults").checked;
  getElement("section-sliders").hidden = !scene.section;
}

/** Move the section to `position`, in steps. */
function moveSection({ scene }, position) {
  const axis = scene.section?.axis ?? 0;
  getElement("section-position").value = position.getComponent(axis) / (scene.preview.extent[axis] || 1);
  applySliders(view);
}

function selectSectionAxis({ scene }) {
  const { zoom } = scene.camera;
  const target = scene.target.clone();
  applySliders(view);
  moveSection(view, target.clone().applyMatrix4(scene.model.clone().invert()));
  scene.resetView();
  // A reader who has zoomed in on a fault keeps it in view.
  if (scene.section && zoom >= WORST_REGION_ZOOM) scene.centreView(target, zoom);
}

function showWorstRegion({ scene, worstIndex }) {
  scene.centreView(scene.getWorldPosition(worstIndex), WORST_REGION_ZOOM);
  moveSection(view, new THREE.Vector3().fromArray(scene.preview.positions, 3 * worstIndex));
}

function initialiseViewer() {
  drawScene = createWebGlRenderer(viewCanvas) ?? drawOnCanvas;
  getElement("no-webgl").hidden = drawScene !== drawOnCanvas;
  const handlers = [
    ["colouring", "change", applyColouring],
    ["section-axis", "change", selectSectionAxis],
    ["up-axis", "change", ({ scene }) => scene.setUpAxis(getElement("up-axis").value)],
    ["find-worst", "click", showWorstRegion],
    ["reset-view", "click", ({ scene }) => scene.resetView()],
    ["view", "webglcontextrestored", () => {}],
    ...["section-position", "section-thickness", "point-size", "hidden-faults"].map((id) => [
      id,
      "input",
      applySliders,
    ]),
  ];
  for (const [id, type, handler] of handlers) {
    getElement(id).addEventListener(type, () => {
      if (view) handler(view);
      requestDraw();
    });
  }
  new ResizeObserver(requestDraw).observe(viewCanvas);
}

export function closeViewer() {
  view?.navigation.dispose();
  view = null;
  viewCanvas.ariaBusy = true;
}

/** Show the row's preview, coloured by the map of a threshold that it fails, or else by that of `metric`. */
export function openViewer(row, preview, metric) {
  if (!drawScene) initialiseViewer();
  closeViewer();
  const scene = new PointScene(preview, viewCanvas.clientWidth / viewCanvas.clientHeight);
  view = { row, scene, navigation: createNavigation(viewCanvas, scene, requestDraw) };
  const mapped = row.results.filter((result) => preview.maps[result.index]);
  const chosen = mapped.filter((result) => result === getResult(row, metric));
  const initial = [...chosen, ...mapped].find((result) => result.breach) ?? chosen[0];
  const options = mapped.map((result) => createOption(result.index, `map of ${result.metric.name}`));
  setChildren(getElement("colouring"), createOption("", "the cloud"), options).value = initial?.index ?? "";
  getElement("section-axis").value = "";
  getElement("up-axis").value = scene.up;
  getElement("sample-note").textContent = describeSample(preview, row.points);
  applyColouring(view);
  applySliders(view);
  requestDraw();
}
