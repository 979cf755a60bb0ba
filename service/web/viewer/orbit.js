// The camera, and its control by mouse, touch and keyboard.

import { clamp, fromRows, placing, product, rotation } from "./matrix.js";
import { EYE, FAR, NEAR } from "./shaders.js";

const HOME = { yaw: -0.6, pitch: 0.38, zoom: 1, wide: 1, x: 0, y: 0, centre: [0, 0, 0] };
const CLOSE = 2.5; // the zoom on a place
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ZOOMS = { "+": 1.25, "=": 1.25, "-": 0.8 };

export class Orbit {
  #canvas;
  #onchange;
  #home = HOME;
  #at = { ...HOME };
  #before = HOME;
  #pointers = new Map();

  constructor(canvas, onchange) {
    [this.#canvas, this.#onchange] = [canvas, onchange];
    const on = (type, listener) => canvas.addEventListener(type, listener, { passive: false });
    on("pointerdown", (event) => {
      if (!this.#pointers.size) this.#before = { ...this.#at };
      canvas.setPointerCapture(event.pointerId);
      this.#pointers.set(event.pointerId, event);
    });
    on("pointermove", (event) => this.#drag(event));
    on("pointercancel", () => this.#giveWay());
    on("lostpointercapture", (event) => this.#pointers.delete(event.pointerId));
    // One finger going up or down scrolls the page, but two are always the view's.
    on("touchmove", (event) => event.touches.length > 1 && event.preventDefault());
    on("wheel", (event) => {
      const scrolls = document.documentElement.scrollHeight > innerHeight;
      if (scrolls && !event.ctrlKey && document.activeElement !== canvas) return;
      event.preventDefault();
      this.#zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.04 : 0.0015)));
    });
    on("keydown", (event) => this.#press(event));
    on("dblclick", () => this.reset());
    on("contextmenu", (event) => event.preventDefault());
  }

  /** Later resets go back to `home`. Its `wide` enlarges a low shape where the width allows. */
  reset(home = this.#home) {
    this.#home = { ...HOME, ...home };
    this.#at = { ...this.#home };
    this.#onchange();
  }

  lookAt(centre) {
    Object.assign(this.#at, { centre, x: 0, y: 0, zoom: CLOSE });
    this.#onchange();
  }

  /** At zoom 1, the unit ball just fits. Zooming narrows the lens, so nothing is ever cut off. */
  matrices() {
    const { yaw, pitch, zoom, wide, x, y, centre } = this.#at;
    const { clientWidth: width, clientHeight: height } = this.#canvas;
    const room = height < 340 ? 0.85 * height : height; // clear of a small stage's caption and tools
    const focus = 0.9 * EYE * zoom * Math.min(width, room * wide);
    const turn = product(rotation([1, 0, 0], pitch), rotation([0, 1, 0], yaw));
    const centred = placing(
      [1, 1, 1],
      centre.map((value) => -value),
    );
    return {
      view: product(placing([1, 1, 1], [x, y, -EYE]), turn, centred),
      lens: fromRows([
        [focus / width, 0, 0, 0],
        [0, focus / height, 0, 0],
        [0, 0, (NEAR + FAR) / (NEAR - FAR), (2 * NEAR * FAR) / (NEAR - FAR)],
        [0, 0, -1, 0],
      ]),
    };
  }

  /** The browser has taken the gesture for a scroll, so its beginning is undone. */
  #giveWay() {
    this.#at = { ...this.#before };
    this.#onchange();
  }

  #drag(event) {
    const last = this.#pointers.get(event.pointerId);
    if (!last) return;
    this.#pointers.set(event.pointerId, event);
    const [dx, dy] = [event.clientX - last.clientX, event.clientY - last.clientY];
    const other = [...this.#pointers.values()].find((pointer) => pointer !== event);
    if (!other) return this.#move(dx, dy, event.shiftKey || event.buttons > 1);
    const gap = (one) => Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY) || 1;
    this.#zoom(gap(event) / gap(last));
    this.#move(dx / 2, dy / 2, true);
  }

  #press(event) {
    const { key } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (key in ARROWS) this.#move(...ARROWS[key].map((step) => 20 * step), event.shiftKey);
    else if (key in ZOOMS) this.#zoom(ZOOMS[key]);
    else if (key === "0" || key === "Home") this.reset();
    else return;
    event.preventDefault();
  }

  #move(dx, dy, pan) {
    const at = this.#at;
    const step = 2.2 / Math.min(this.#canvas.clientWidth, this.#canvas.clientHeight);
    if (pan) {
      at.x = clamp(at.x + (dx * step) / at.zoom, -2, 2);
      at.y = clamp(at.y - (dy * step) / at.zoom, -2, 2);
    } else {
      at.yaw += 2 * dx * step;
      at.pitch = clamp(at.pitch + 2 * dy * step, -Math.PI / 2, Math.PI / 2);
    }
    this.#onchange();
  }

  #zoom(factor) {
    this.#at.zoom = clamp(this.#at.zoom * factor, 0.3, 40);
    this.#onchange();
  }
}
