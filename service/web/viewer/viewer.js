// The 3D view. It draws only when something has changed.

import { button, h } from "../ui/dom.js";
import { IDENTITY, apply, clamp, product, rotation } from "./matrix.js";
import { Orbit } from "./orbit.js";
import { Renderer } from "./renderer.js";

// Milliseconds.
const [QUICK_FRAME, SLOW_FRAME, REST, TURN] = [20, 36, 250, 700];
const [FEWEST_POINTS, FIRST_POINTS, MOST_POINTS] = [5_000, 25_000, 400_000];
const HELP = "3D view. Arrow keys turn it, with Shift they move it, + and - zoom, and 0 resets.";

export class Viewer {
  #canvas = h("canvas", { tabindex: 0, role: "application", "aria-label": HELP });
  #orbit = new Orbit(this.#canvas, () => this.#redraw(true));
  #resizing = new ResizeObserver(() => this.#redraw());
  #gl;
  #renderer;
  #layers = [];
  #pins = [];
  #pinboard = h("div.pins", { "aria-hidden": "true" });
  #up = IDENTITY;
  #poseAt = () => IDENTITY;
  #turningUntil = 0;
  #budget = FIRST_POINTS; // points in a frame while it moves
  #moving = false;
  #coarse = false;
  #frame = 0;
  #resting = 0;

  element = h(
    "div.viewer",
    this.#canvas,
    this.#pinboard,
    button("Reset view", () => this.#orbit.reset(), "reset"),
  );

  constructor() {
    this.#resizing.observe(this.#canvas);
    this.#canvas.addEventListener("webglcontextlost", (event) => event.preventDefault());
    this.#canvas.addEventListener("webglcontextrestored", () => {
      this.#renderer = new Renderer(this.#gl);
      this.show(this.#layers, this.#pins);
    });
  }

  /** Start afresh, with a stance from upright.js. */
  reset({ turn, ...home }) {
    this.#up = turn;
    this.#poseAt = () => IDENTITY;
    this.#orbit.reset(home);
    this.#moving = false;
  }

  lookAt(position) {
    this.#orbit.lookAt(apply(this.#up, ...position));
  }

  /** The layers are those of renderer.js. A pin is an `element` that follows a `position`. */
  show(layers, pins = []) {
    this.#pins = pins;
    this.#pinboard.replaceChildren(...pins.map(({ element }) => element));
    if (this.#gl === undefined && layers.length) this.#start();
    this.#layers = layers;
    this.#renderer?.set(layers);
    this.element.classList.toggle("shown", layers.length > 0);
    this.#redraw();
  }

  /** Turn the shape itself, from a pose. */
  turn(pose, { axis, angle }) {
    const still = matchMedia("(prefers-reduced-motion: reduce)").matches;
    const end = (this.#turningUntil = performance.now() + (still ? 0 : TURN));
    this.#poseAt = (now) => {
      const left = Math.max(0, (end - now) / TURN);
      return product(rotation(axis, angle * (1 - left ** 3)), pose);
    };
    this.#redraw(true);
  }

  /** Browsers allow only a few WebGL contexts at a time. */
  close() {
    this.#resizing.disconnect();
    this.#gl?.getExtension("WEBGL_lose_context")?.loseContext();
    this.#gl = this.#renderer = null;
  }

  #start() {
    this.#gl = this.#canvas.getContext("webgl2");
    if (this.#gl) this.#renderer = new Renderer(this.#gl);
    else this.element.append(h("p.veil", "The 3D view needs WebGL 2, which this browser lacks."));
  }

  #redraw(moving = false) {
    this.#moving ||= moving;
    this.#frame ||= requestAnimationFrame((now) => this.#draw(now));
  }

  #draw(now) {
    const [canvas, moving] = [this.#canvas, this.#moving];
    [this.#frame, this.#moving] = [0, false];
    if (!this.#renderer || !canvas.clientWidth) return;
    // Where fewer points are not enough, it moves at half the resolution, until it rests.
    this.#coarse = moving && (this.#coarse || this.#budget < 2 * FEWEST_POINTS);
    const density = Math.min(devicePixelRatio, 2) / (this.#coarse ? 2 : 1);
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) =>
      Math.round(side * density),
    );
    if (canvas.width !== width || canvas.height !== height) {
      Object.assign(canvas, { width, height });
    }
    const pose = product(this.#up, this.#poseAt(now));
    const scene = { ...this.#orbit.matrices(), pose, floor: this.#lowest(pose) };
    this.#renderer.draw(scene, moving ? this.#budget : Infinity);
    this.#placePins(scene);
    clearTimeout(this.#resting);
    if (!moving) return;
    requestAnimationFrame((next) => this.#adapt(next - now));
    if (now < this.#turningUntil) this.#redraw(true);
    else this.#resting = setTimeout(() => this.#redraw(), REST);
  }

  #placePins({ view, lens, pose }) {
    for (const { position, element } of this.#pins) {
      const [x, y, z] = apply(product(view, pose), ...position);
      element.style.left = `${50 - (50 * lens[0] * x) / z}%`;
      element.style.top = `${50 + (50 * lens[5] * y) / z}%`;
    }
  }

  #adapt(frameTime) {
    const factor = frameTime > SLOW_FRAME ? 0.7 : frameTime < QUICK_FRAME ? 1.15 : 1;
    this.#budget = Math.round(clamp(this.#budget * factor, FEWEST_POINTS, MOST_POINTS));
  }

  /** The height to put the floor at, from some of the vertices. */
  #lowest(pose) {
    let lowest = 0;
    for (const { positions: p, matrices: [matrix] = [IDENTITY] } of this.#layers) {
      const [placed, step] = [product(pose, matrix), 3 * Math.ceil(p.length / 6000)];
      for (let i = 0; i < p.length; i += step) {
        lowest = Math.min(lowest, apply(placed, p[i], p[i + 1], p[i + 2])[1]);
      }
    }
    return Math.max(lowest, -1);
  }
}
