// Drawing layers with WebGL 2.
//
// A layer has `positions`, and `corners` if it is a mesh. It has one `colour`, or three bytes of
// `colours` for each triangle or point, or of `field` for each cell of field.js. It may have an
// `opacity`, and `matrices`, each of which places a copy of it in the unit ball. `over` wins a tie
// in depth, and `lift` shows it through that much of what is before it.

import { PLAIN, rgb } from "../ui/colours.js";
import { SIDE } from "./field.js";
import { IDENTITY, placing, product } from "./matrix.js";
import { EYE, PROGRAMS, compile } from "./shaders.js";

const FLOOR = new Float32Array(
  Array.from({ length: 13 }, (_, i) => (i - 6) / 4).flatMap((at) => [
    ...[at, 0, -1.5, at, 0, 1.5],
    ...[-1.5, 0, at, 1.5, 0, at],
  ]),
);

export class Renderer {
  #gl;
  #programs = {};
  #floor;
  #layers = [];
  #target = null;

  constructor(gl) {
    this.#gl = gl;
    for (const name in PROGRAMS) this.#programs[name] = compile(gl, PROGRAMS[name]);
    this.#floor = this.#load({ positions: FLOOR });
    gl.enable(gl.BLEND);
    gl.blendFunc(gl.ONE, gl.ONE_MINUS_SRC_ALPHA);
  }

  set(layers) {
    for (const { array, buffers, texture } of this.#layers) {
      if (texture) this.#gl.deleteTexture(texture);
      this.#gl.deleteVertexArray(array);
      for (const buffer of buffers) this.#gl.deleteBuffer(buffer);
    }
    this.#layers = layers.map((layer) => this.#load(layer));
  }

  /** Of each cloud, the first `budget` points are drawn, and larger to make up for the rest. */
  draw({ view, lens, pose, floor }, budget) {
    const gl = this.#gl;
    const [width, height] = [gl.drawingBufferWidth, gl.drawingBufferHeight];
    gl.viewport(0, 0, width, height);
    this.#begin(null);
    if (!this.#layers.length) return;
    gl.disable(gl.DEPTH_TEST);
    this.#use("floor", { view: product(view, placing([1, 1, 1], [0, floor, 0])), lens });
    gl.bindVertexArray(this.#floor.array);
    gl.drawArrays(gl.LINES, 0, this.#floor.count);

    const clouds = this.#layers.some(({ mesh }) => !mesh);
    const unit = (lens[5] * height) / (2 * EYE); // pixels
    if (clouds) this.#begin(this.#offscreen(width, height).frame);
    for (const layer of this.#layers) {
      const { mesh, over, texture, lift = 0, opacity = 1, matrices = [IDENTITY] } = layer;
      const count = mesh ? layer.count : Math.min(layer.count, budget);
      const dot = Math.min(3.2 / Math.sqrt(count), 0.03);
      const program = this.#use(mesh ? "triangles" : "points", {
        lens,
        opacity,
        size: Math.max(1.5, Math.min(dot * unit, height / 40)),
        lift: lift / EYE + (over ? (mesh ? 1e-3 : dot / EYE) : 0),
        fielded: texture ? 1 : 0,
      });
      gl.enable(gl.DEPTH_TEST);
      gl.depthMask(opacity === 1);
      gl.bindVertexArray(layer.array);
      gl.bindTexture(gl.TEXTURE_3D, texture ?? null);
      gl.vertexAttrib3fv(
        1,
        rgb(layer.colour ?? PLAIN).map((value) => value / 255),
      );
      const place = gl.getUniformLocation(program, "view");
      for (const matrix of matrices) {
        gl.uniformMatrix4fv(place, false, product(view, pose, matrix));
        gl.drawArrays(mesh ? gl.TRIANGLES : gl.POINTS, 0, count);
      }
    }
    if (!clouds) return;
    const reach = Math.ceil(height / 400);
    gl.bindFramebuffer(gl.FRAMEBUFFER, null);
    gl.disable(gl.DEPTH_TEST);
    gl.bindVertexArray(null);
    const program = this.#use("relief", { reach, strength: (0.22 * unit) / reach });
    gl.uniform1i(gl.getUniformLocation(program, "depths"), 1);
    gl.drawArrays(gl.TRIANGLES, 0, 3);
  }

  #begin(frame) {
    const gl = this.#gl;
    gl.bindFramebuffer(gl.FRAMEBUFFER, frame);
    gl.depthMask(true);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
  }

  #use(name, uniforms) {
    const [gl, program] = [this.#gl, this.#programs[name]];
    gl.useProgram(program);
    for (const [uniform, value] of Object.entries(uniforms)) {
      const location = gl.getUniformLocation(program, uniform);
      if (Array.isArray(value)) gl.uniformMatrix4fv(location, false, value);
      else gl.uniform1f(location, value);
    }
    return program;
  }

  /** A triangle has a colour of its own, so it gets corners of its own. */
  #load(layer) {
    const gl = this.#gl;
    let { positions, colours, corners } = layer;
    const mesh = corners?.length > 0;
    if (mesh) {
      positions = gather(positions, corners.length, (i) => corners[i]);
      colours &&= gather(colours, corners.length, (i) => Math.floor(i / 3));
    }
    const array = gl.createVertexArray();
    gl.bindVertexArray(array);
    const buffers = [positions, colours].filter(Boolean).map((data, slot) => {
      const buffer = gl.createBuffer();
      gl.bindBuffer(gl.ARRAY_BUFFER, buffer);
      gl.bufferData(gl.ARRAY_BUFFER, data, gl.STATIC_DRAW);
      gl.enableVertexAttribArray(slot);
      gl.vertexAttribPointer(slot, 3, slot ? gl.UNSIGNED_BYTE : gl.FLOAT, slot > 0, 0, 0);
      return buffer;
    });
    const texture = layer.field && this.#volume(layer.field);
    return { ...layer, mesh, array, buffers, texture, count: positions.length / 3 };
  }

  #volume(colours) {
    const gl = this.#gl;
    const [texture, kind] = [gl.createTexture(), gl.TEXTURE_3D];
    gl.bindTexture(kind, texture);
    gl.texImage3D(kind, 0, gl.RGB8, SIDE, SIDE, SIDE, 0, gl.RGB, gl.UNSIGNED_BYTE, colours);
    gl.texParameteri(kind, gl.TEXTURE_MIN_FILTER, gl.LINEAR);
    for (const axis of "STR") gl.texParameteri(kind, gl[`TEXTURE_WRAP_${axis}`], gl.CLAMP_TO_EDGE);
    return texture;
  }

  /** Colours and depths to draw into, left on texture units 0 and 1. */
  #offscreen(width, height) {
    const gl = this.#gl;
    if (this.#target?.width === width && this.#target.height === height) return this.#target;
    this.#target?.textures.forEach((texture) => gl.deleteTexture(texture));
    const frame = this.#target?.frame ?? gl.createFramebuffer();
    gl.bindFramebuffer(gl.FRAMEBUFFER, frame);
    const textures = [
      [gl.RGBA8, gl.COLOR_ATTACHMENT0],
      [gl.DEPTH_COMPONENT24, gl.DEPTH_ATTACHMENT],
    ].map(([format, attachment], unit) => {
      const texture = gl.createTexture();
      gl.activeTexture(gl.TEXTURE0 + unit);
      gl.bindTexture(gl.TEXTURE_2D, texture);
      gl.texStorage2D(gl.TEXTURE_2D, 1, format, width, height);
      gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.NEAREST);
      gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MAG_FILTER, gl.NEAREST);
      gl.framebufferTexture2D(gl.FRAMEBUFFER, attachment, gl.TEXTURE_2D, texture, 0);
      return texture;
    });
    gl.activeTexture(gl.TEXTURE0);
    return (this.#target = { width, height, frame, textures });
  }
}

/** `count` triples, the i-th being triple `rowOf(i)` of the values. */
function gather(values, count, rowOf) {
  const result = new values.constructor(3 * count);
  for (let i = 0; i < count; i++) {
    const row = rowOf(i);
    for (let axis = 0; axis < 3; axis++) result[3 * i + axis] = values[3 * row + axis];
  }
  return result;
}
