// The viewer's programs, each a vertex and a fragment shader.

export const [NEAR, EYE, FAR] = [0.5, 4.5, 12];

const shapeVertex = `
  uniform mat4 view, lens;
  uniform float size, lift;
  layout(location = 0) in vec3 position;
  layout(location = 1) in vec3 colour;
  out vec3 own, place, tint;
  void main() {
    own = position;
    place = (view * vec4(position, 1)).xyz;
    tint = colour;
    gl_Position = lens * vec4(place * (1. - lift), 1);
    gl_PointSize = size;
  }`;

const shapeFragment = `
  uniform float opacity, fielded;
  uniform lowp sampler3D field;
  in vec3 own, place, tint;
  vec3 colour() { return fielded > 0. ? textureLod(field, own * .5 + .5, 0.).rgb : tint; }`;

export const PROGRAMS = {
  // Flat shading needs no normals, and does not mind which way a triangle is wound.
  triangles: [
    shapeVertex,
    `${shapeFragment}
    void main() {
      vec3 normal = normalize(cross(normalize(dFdx(place)), normalize(dFdy(place))));
      float light = .5 + .42 * max(dot(normal, vec3(-.36, .74, .57)), 0.) + .24 * abs(normal.z);
      pixel = vec4(min(colour() * light + .04, 1.), 1) * opacity;
    }`,
  ],
  points: [
    shapeVertex,
    `${shapeFragment}
    void main() {
      if (length(gl_PointCoord - .5) > .53) discard;
      pixel = vec4(colour(), 1) * opacity;
    }`,
  ],
  floor: [
    shapeVertex,
    `in vec3 own;
    void main() {
      pixel = vec4(.45, .52, .62, 1) * .4 * (1. - smoothstep(.3, 1.5, length(own.xz)));
    }`,
  ],
  // Points have no normals, so each pixel is darkened by how far its neighbours are in front of it.
  relief: [
    `void main() { gl_Position = vec4(gl_VertexID / 2 * 4 - 1, gl_VertexID % 2 * 4 - 1, 0, 1); }`,
    `uniform highp sampler2D colours, depths;
    uniform float reach, strength;
    float depth(ivec2 at) {
      float stored = texelFetch(depths, clamp(at, ivec2(0), textureSize(depths, 0) - 1), 0).r;
      return float(${NEAR * FAR}) / (float(${FAR}) - stored * float(${FAR - NEAR}));
    }
    void main() {
      ivec2 at = ivec2(gl_FragCoord.xy), by = ivec2(reach, 0);
      pixel = texelFetch(colours, at, 0);
      if (pixel.a == 0.) return;
      vec4 around = vec4(depth(at + by), depth(at - by), depth(at + by.yx), depth(at - by.yx));
      float behind = dot(max(depth(at) - around, 0.), vec4(strength));
      pixel.rgb *= .5 + .6 / (1. + behind);
    }`,
  ],
};

export function compile(gl, [vertex, fragment]) {
  const program = gl.createProgram();
  for (const [type, source] of [
    [gl.VERTEX_SHADER, vertex],
    [gl.FRAGMENT_SHADER, `out vec4 pixel; ${fragment}`],
  ]) {
    const shader = gl.createShader(type);
    gl.shaderSource(shader, `#version 300 es\nprecision highp float;\n${source}`);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  if (!gl.getProgramParameter(program, gl.LINK_STATUS) && !gl.isContextLost()) {
    throw new Error(gl.getProgramInfoLog(program));
  }
  return program;
}
