// Drawing a scene with three.js: the points, their shading, and then the flagged points in front.
import { BACKGROUND, FLAGGED_QUALITY } from "./colours.js";

const POINT_VERTEX_SHADER = `
  uniform mat4 matrix;
  uniform vec3 sectionNormal;
  uniform float sectionCentre, sectionThickness, pointSize;
  uniform bool isFlaggedPass;
  attribute vec3 rgb;
  attribute float quality;
  varying vec3 colour;
  void main() {
    colour = rgb;
    gl_PointSize = pointSize;
    gl_Position = matrix * vec4(position, 1.0);
    gl_Position.z = isFlaggedPass ? quality / 100.0 : clamp(gl_Position.z, -0.99, 0.99);
    bool isCut = abs(dot(position, sectionNormal) - sectionCentre) > sectionThickness / 2.0;
    if (isCut || (isFlaggedPass && quality >= ${FLAGGED_QUALITY}.0)) gl_Position = vec4(2.0, 2.0, 2.0, 1.0);
  }`;
const POINT_FRAGMENT_SHADER = `
  varying vec3 colour;
  void main() {
    if (length(gl_PointCoord - 0.5) > 0.6) discard;
    gl_FragColor = vec4(colour, 1.0);
  }`;
const SHADING_VERTEX_SHADER = `
  varying vec2 pixel;
  void main() {
    pixel = uv;
    gl_Position = vec4(position.xy, 0.0, 1.0);
  }`;
const SHADING_FRAGMENT_SHADER = `
  uniform sampler2D colours, depths;
  uniform vec2 offset;
  uniform float shadingGain, maxShading;
  varying vec2 pixel;
  float getOcclusion(float depth, vec2 direction) {
    return max(depth - texture2D(depths, pixel + offset * direction).r, 0.0) / 2.0;
  }
  void main() {
    float depth = texture2D(depths, pixel).r;
    float occlusion = getOcclusion(depth, vec2(1, 0)) + getOcclusion(depth, vec2(-1, 0))
      + getOcclusion(depth, vec2(0, 1)) + getOcclusion(depth, vec2(0, -1));
    float shading = maxShading * (1.0 - exp(-shadingGain * occlusion));
    // A faint outline on the background keeps white points visible.
    vec3 background = vec3(${BACKGROUND}) / 255.0 * (1.0 - 0.3 * shading);
    gl_FragColor = vec4(depth < 1.0 ? texture2D(colours, pixel).rgb * (1.0 - shading) : background, 1.0);
  }`;

function setUniforms({ material }, values) {
  for (const [name, value] of Object.entries(values)) (material.uniforms[name] ??= {}).value = value;
}

function createGeometry({ preview, colours, qualities }) {
  return new THREE.BufferGeometry()
    .setAttribute("position", new THREE.BufferAttribute(preview.positions, 3))
    .setAttribute("rgb", new THREE.BufferAttribute(colours, 3, true))
    .setAttribute("quality", new THREE.BufferAttribute(qualities ?? new Uint8Array(preview.count), 1));
}

/** Return a function like `drawOnCanvas` for `canvas`, or null if the browser has no WebGL 2. */
export function createWebGlRenderer(canvas) {
  const context = canvas.getContext("webgl2", { antialias: false, preserveDrawingBuffer: true });
  if (!context) return null;
  const renderer = Object.assign(new THREE.WebGLRenderer({ canvas, context }), { autoClear: false });
  const target = new THREE.WebGLRenderTarget(1, 1, { depthTexture: new THREE.DepthTexture(1, 1) });
  const createMaterial = (vertexShader, fragmentShader) => new THREE.ShaderMaterial({ vertexShader, fragmentShader });
  const points = new THREE.Points(
    new THREE.BufferGeometry(),
    createMaterial(POINT_VERTEX_SHADER, POINT_FRAGMENT_SHADER),
  );
  const shading = new THREE.Mesh(
    new THREE.PlaneGeometry(2, 2),
    createMaterial(SHADING_VERTEX_SHADER, SHADING_FRAGMENT_SHADER),
  );
  points.frustumCulled = shading.frustumCulled = false;

  const drawPass = (object, camera, renderTarget, clearsColour) => {
    renderer.setRenderTarget(renderTarget);
    renderer.clear(clearsColour, true);
    renderer.render(object, camera);
  };
  return ({ width, height }, scene, pixelRatio) => {
    const { camera, section } = scene;
    if (points.geometry.attributes.rgb?.array !== scene.colours) {
      points.geometry.dispose();
      points.geometry = createGeometry(scene);
    }
    const { matrix, pointSize, flaggedSize, shadingGain, maxShading } = scene.computeFrame(height, pixelRatio);
    renderer.setViewport(0, 0, width, height);
    target.setSize(width, height);
    setUniforms(points, {
      matrix,
      pointSize,
      isFlaggedPass: false,
      sectionNormal: [0, 1, 2].map((axis) => Number(axis === section?.axis)),
      sectionCentre: section?.centre ?? 0,
      sectionThickness: section?.thickness ?? 1,
    });
    drawPass(points, camera, target, true);
    const offset = [width, height].map((side) => Math.ceil(pointSize / 2) / side);
    setUniforms(shading, { colours: target.texture, depths: target.depthTexture, offset, shadingGain, maxShading });
    drawPass(shading, camera, null, true);
    if (!scene.qualities || !scene.showsHiddenFaults) return;
    setUniforms(points, { pointSize: flaggedSize, isFlaggedPass: true });
    drawPass(points, camera, null, false);
  };
}
