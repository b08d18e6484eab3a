// Moving the 3D view's camera by mouse, touch and keyboard.

const ROTATION_STEP = Math.PI / 18;
const PAN_STEP_PIXELS = 30;
const ZOOM_STEP = 1.25;
const ARROW_DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ZOOM_FACTORS = { "+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP };

/** Attach the camera of `scene` to `canvas`, until `dispose()` is called on the result. */
export function createNavigation(canvas, scene, onChange) {
  const controls = new THREE.OrbitControls(scene.camera, canvas);
  Object.assign(controls, { target: scene.target, minZoom: 1e-4, maxZoom: 2000 });
  controls.addEventListener("change", onChange);
  scene.resetView(); // the controls aimed the camera at their own target
  canvas.onkeydown = (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const [x, y] = ARROW_DIRECTIONS[event.key] ?? [0, 0];
    if (event.key in ZOOM_FACTORS) controls.dollyOut(ZOOM_FACTORS[event.key]);
    else if (event.key === "0") scene.resetView();
    else if (!x && !y) return;
    else if (event.shiftKey) controls.pan(x * PAN_STEP_PIXELS, y * PAN_STEP_PIXELS);
    else if (x) controls.rotateLeft(x * ROTATION_STEP);
    else controls.rotateUp(y * ROTATION_STEP);
    event.preventDefault();
    onChange();
  };
  return controls;
}
