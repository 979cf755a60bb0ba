// How a file is to be read: its unit and, for a depth image, its camera.

import { ask, oneAtATime } from "../ui/dialogs.js";
import { field, h } from "../ui/dom.js";

const readings = new WeakMap();
let [typed, always] = [{ step: 1 }, {}];

export const readingOf = (file) => ({ ...(isImage(file) && always), ...readings.get(file) });

export function readAs(file, reading) {
  readings.set(file, { ...readings.get(file), ...reading });
  return file;
}

const isImage = (file) => /\.png$/i.test(file.name);

/** Resolves to whether the request is worth sending again. */
export const askForCamera = oneAtATime((files) => {
  const image = files.find(isImage) ?? files[0];
  const number = (label, name, min) => {
    const input = h("input", { name, type: "number", step: "any", min, required: true });
    input.value = typed[name] ?? "";
    return field(label, input);
  };
  return ask({
    title: "Which camera took this depth image?",
    content: [
      h("p.note", h("strong", image.name), " needs its camera's intrinsics, in pixels."),
      h(
        "div.two",
        number("Focal length fx", "fx", 1e-6),
        number("Focal length fy", "fy", 1e-6),
        number("Centre cx", "cx"),
        number("Centre cy", "cy"),
        number("Millimetres in one step", "step", 1e-6),
      ),
      h(
        "label.check",
        h("input", { type: "checkbox", name: "all" }),
        "Use for all, until a reload",
      ),
    ],
    action: "Use this camera",
    act(values) {
      const { fx, fy, cx, cy, step, all } = (typed = values);
      const camera = { intrinsics: [fx, fy, cx, cy].join(), depth_unit: step / 1000 };
      always = all ? camera : {};
      readAs(image, camera);
    },
  });
});
