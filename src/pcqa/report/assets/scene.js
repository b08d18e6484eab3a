// A preview with a camera, a colouring and a cross-section: everything that a renderer needs to draw it.
import { getQualityColour } from "./colours.js";
import { estimatePitch, isInlier } from "./point_statistics.js";

const DEPTH_RANGE = 4; // in radii, on each side of the camera's target; the renderers clamp farther points
const MAX_FITTED_POINTS = 4096;
const UP_ROTATIONS = {
  x: new THREE.Matrix4().makeRotationZ(Math.PI / 2),
  "-x": new THREE.Matrix4().makeRotationZ(-Math.PI / 2),
  y: new THREE.Matrix4(),
  "-y": new THREE.Matrix4().makeRotationX(Math.PI),
  z: new THREE.Matrix4().makeRotationX(-Math.PI / 2),
  "-z": new THREE.Matrix4().makeRotationX(Math.PI / 2),
};
const QUALITY_TABLE = Array.from({ length: 256 }, (_, quality) => getQualityColour(quality));

/** World space has the preview's inliers in the unit sphere, and y up. */
export class PointScene {
  camera = new THREE.OrthographicCamera(-1, 1, 1, -1, 1 - DEPTH_RANGE, 1 + DEPTH_RANGE);
  target = new THREE.Vector3();
  model = new THREE.Matrix4();
  /** `{ axis, centre, thickness }` in steps, or null. */
  section = null;
  showsHiddenFaults = true;
  pointScale = 1;
  aspect = 1;

  constructor(preview, aspect = 1) {
    Object.assign(this, { preview, aspect, radius: Math.hypot(...preview.extent) / 2 || 1 });
    this.pitch = estimatePitch(preview) / this.radius;
    this.setMap(null);
    this.setUpAxis(preview.up);
  }

  /** Colour the points by `map`, or with their own colours if it is null. */
  setMap(map) {
    this.qualities = map?.qualities ?? null;
    this.colours = (!map && this.preview.colours) || new Uint8Array(3 * this.preview.count).fill(190);
    this.qualities?.forEach((quality, index) => this.colours.set(QUALITY_TABLE[quality], 3 * index));
  }

  setUpAxis(up) {
    this.up = up;
    this.model.copy(UP_ROTATIONS[up]).scale(new THREE.Vector3().setScalar(1 / this.radius));
    this.resetView();
  }

  getWorldPosition = (index) =>
    new THREE.Vector3().fromArray(this.preview.positions, 3 * index).applyMatrix4(this.model);

  /** Look along the section's axis, or else at the whole cloud: a flat one from higher up. */
  resetView() {
    const height = this.preview.extent["xyz".indexOf(this.up.at(-1))] / this.radius;
    const direction = new THREE.Vector3(0.45, height < 0.5 ? 1 : 0.35, 1);
    if (this.section) {
      direction.set(0, 0, 0).setComponent(this.section.axis, 1).transformDirection(this.model);
      direction.set(Math.abs(direction.x), Math.abs(direction.y), Math.abs(direction.z) + 1e-5);
    }
    this.camera.position.copy(direction.normalize());
    this.camera.lookAt(this.target.set(0, 0, 0));
    this.#fitView();
  }

  #fitView() {
    this.camera.updateMatrixWorld();
    const [low, high] = [Infinity, -Infinity].map((value) => new THREE.Vector3().setScalar(value));
    for (let index = 0; index < Math.min(this.preview.count, MAX_FITTED_POINTS); index++) {
      if (!isInlier(this.preview, index)) continue;
      const point = this.getWorldPosition(index).applyMatrix4(this.camera.matrixWorldInverse);
      low.min(point);
      high.max(point);
    }
    const zoom = 1.86 / Math.max((high.x - low.x) / this.aspect, high.y - low.y, 0.1);
    this.centreView(low.add(high).divideScalar(2).applyMatrix4(this.camera.matrixWorld), zoom);
  }

  centreView(target, zoom) {
    this.camera.position.add(target).sub(this.target);
    this.target.copy(target);
    this.camera.zoom = zoom;
  }

  /** Return the projection from steps to clip space, and the sizes that depend on it, for `height` device pixels. */
  computeFrame(height, pixelRatio) {
    Object.assign(this.camera, { left: -this.aspect, right: this.aspect });
    this.camera.updateProjectionMatrix();
    this.camera.updateMatrixWorld();
    const pixelsPerUnit = (this.camera.zoom * height) / 2;
    const closingSize = Math.min(Math.max(1.4 * this.pitch * pixelsPerUnit, 1.5 * pixelRatio), 6 * pixelRatio);
    const pointSize = this.pointScale * (this.section ? 2.5 * pixelRatio : closingSize);
    return {
      matrix: this.camera.projectionMatrix.clone().multiply(this.camera.matrixWorldInverse).multiply(this.model),
      pointSize,
      flaggedSize: Math.max(pointSize, 2 * pixelRatio),
      // A point is darker the farther it lies behind its neighbours on the screen. That shows shape without normals.
      shadingGain: this.section ? 0 : (0.6 * DEPTH_RANGE * pixelsPerUnit) / pointSize,
      maxShading: this.qualities ? 0.25 : 0.5,
    };
  }
}
