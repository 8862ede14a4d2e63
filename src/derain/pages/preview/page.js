// The controls hold all the settings, and `draw` makes the rest of the page agree with them.
const $ = id => document.getElementById(id);
const canvas = $("picture"), pen = canvas.getContext("2d");
const layer = Object.assign(document.createElement("canvas"), {width: CLIP.width, height: CLIP.height});
const layerPen = layer.getContext("2d");
const view = new View(canvas, CLIP), mask = new Mask(CLIP);
const choices = [...document.querySelectorAll(".moment")];
let frames = [], chosen = 0, timer = null, drag = null, pointer = null;

function draw() {
  const frame = frames[$("frame").value];
  if (!frame) return;
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  const split = wipePosition();
  blend(frame.before, "copy");  // both sides pass through the layer, so that they are scaled alike
  show(layer, 0, split);
  composeAfter(frame);
  show(layer, split, canvas.width);
  if ($("paint").checked) show(mask.canvas, 0, canvas.width, 0.35);
  drawHandles(split);
  describe(frame);
}

// On the layer: the frame as the command would leave it, or what the command would remove.
function composeAfter(frame) {
  blend(frame.after, "copy", +$("strength").value);
  if (mask.isUsed) blend(mask.canvas, "destination-out");
  blend(frame.before, "destination-over");
  if ($("removed").checked) {
    blend(frame.before, "difference");
    for (let doubling = 0; doubling < 2; doubling++) blend(layer, "lighter");
  }
}

function blend(image, operation, opacity = 1) {
  Object.assign(layerPen, {globalCompositeOperation: operation, globalAlpha: opacity});
  layerPen.drawImage(image, 0, 0, layer.width, layer.height);
}

// Draws an image of the whole frame, between two columns of the canvas.
function show(image, left, right, opacity = 1) {
  pen.save();
  pen.beginPath();
  pen.rect(left, 0, right - left, canvas.height);
  pen.clip();
  pen.setTransform(view.matrix);
  pen.globalAlpha = opacity;
  pen.imageSmoothingEnabled = view.scale < 1 || view.zoom === null || CLIP.aspect !== 1;
  pen.imageSmoothingQuality = "medium";
  pen.drawImage(image, 0, 0, CLIP.width, CLIP.height);
  pen.restore();
}

// The wipe crosses the part of the canvas that the picture covers.
function wipePosition() {
  const margin = Math.max(view.matrix.e, 0);
  return Math.round(margin + (canvas.width - 2 * margin) * $("wipe").value / 100);
}

function drawHandles(split) {
  pen.fillStyle = pen.strokeStyle = "white";
  pen.fillRect(split - 1, 0, 2, canvas.height);
  pen.beginPath();
  if (!$("paint").checked) {
    pen.arc(split, canvas.height / 2, 8 * devicePixelRatio, 0, 2 * Math.PI);
    pen.fill();
  } else if (pointer) {
    pen.arc(pointer.x, pointer.y, $("size").value * devicePixelRatio / 2, 0, 2 * Math.PI);
    pen.stroke();
  }
}

function describe(frame) {
  const after = frame.after === frame.before ? "After (left untouched)" : "After";
  say("side", $("removed").checked ? "Removed, four times as bright" : after);
  say("place", frame.label);
  say("zoom", `${Math.round(100 * view.scale)}%`);
  say("level", (+$("strength").value).toFixed(2));
  if (say("command", command())) say("copied", "");
  $("cursor").setAttribute("d", `M${frame.position} 0V100`);
  $("brushes").hidden = !$("paint").checked;
  $("where").hidden = !mask.isUsed;
  $("unsaved").hidden = mask.isSaved;
  $("undo").disabled = !mask.isUsed;
}

// Text that is the same is left in place, so that a selection in it lasts. Returns whether it changed.
function say(id, text) {
  const changes = $(id).textContent !== text;
  if (changes) $(id).textContent = text;
  return changes;
}

function command() {
  const strength = +$("strength").value, words = [COMMAND];
  if (strength < 1) words.push("--strength", strength);
  if (mask.isUsed) {
    const path = $("folder").value.replace(/[\\/]*$/, CLIP.windows ? "\\" : "/") + mask.name;
    const quoted = CLIP.windows ? `"${path.replaceAll('"', "")}"` : `'${path.replaceAll("'", "'\\''")}'`;
    words.push("--mask", quoted);
  }
  return words.join(" ");
}

async function copy() {
  try {
    await navigator.clipboard.writeText(command());
    say("copied", "Copied.");
  } catch {
    getSelection().selectAllChildren($("command"));
    say("copied", document.execCommand("copy") ? "Copied." : "Press Ctrl+C or ⌘C to copy it.");
  }
}

function step(by) {
  $("frame").value = (+$("frame").value + by + frames.length) % frames.length;
  draw();
}

function play(on) {
  clearInterval(timer);
  timer = on ? setInterval(step, 1000 / CLIP.rate, 1) : null;
  $("play").ariaPressed = on;
}

async function choose(index) {
  chosen = index;
  const load = src => new Promise(done => {
    const image = Object.assign(new Image(), {src, onload: () => done(image)});
  });
  const loaded = await Promise.all(MOMENTS[index].frames.map(async frame => {
    const before = await load(frame.before);
    return {...frame, before, after: frame.after ? await load(frame.after) : before};
  }));
  if (chosen !== index) return;  // another was chosen meanwhile
  frames = loaded;
  choices.forEach((button, i) => button.ariaPressed = i === index);
  $("frame").max = frames.length - 1;
  $("frame").value = Math.min(2, frames.length - 1);
  draw();
}

function chooseNearest(event) {
  const box = $("plot").getBoundingClientRect(), position = 100 * (event.clientX - box.left) / box.width;
  const distances = MOMENTS.map(moment => Math.abs(moment.frames[0].position - position));
  choose(distances.indexOf(Math.min(...distances)));
}

// What a drag that begins at `point` does.
function gesture(event, point) {
  if (event.shiftKey || event.buttons & 4) return "move";
  if ($("paint").checked) return "paint";
  const atWipe = Math.abs(point.x - wipePosition()) < 20 * devicePixelRatio;
  return view.canMove && !atWipe ? "move" : "wipe";
}

canvas.onpointerdown = event => {
  if (event.button === 2) return;
  pointer = view.onCanvas(event);
  drag = gesture(event, pointer);
  canvas.setPointerCapture(event.pointerId);
  if (drag === "paint") {
    const width = $("size").value * devicePixelRatio / view.scale;
    mask.beginStroke(view.inPicture(pointer), width, $("protect").checked);
  }
  canvas.onpointermove(event);
};
canvas.onpointermove = event => {
  const point = view.onCanvas(event), margin = Math.max(view.matrix.e, 0);
  if (drag === "paint") mask.extendStroke(view.inPicture(point));
  if (drag === "move") view.move(point.x - pointer.x, point.y - pointer.y);
  if (drag === "wipe") $("wipe").value = 100 * (point.x - margin) / (canvas.width - 2 * margin);
  canvas.style.cursor = {paint: "crosshair", move: "grab", wipe: "ew-resize"}[drag ?? gesture(event, point)];
  pointer = point;
  if (drag || $("paint").checked) draw();
};
canvas.onlostpointercapture = () => drag = null;
canvas.onpointerleave = () => { pointer = null; draw(); };
canvas.onwheel = event => {
  if (!event.ctrlKey) return;  // a plain wheel scrolls the page; a pinch arrives with Ctrl
  event.preventDefault();
  view.zoomTo(view.scale * 2 ** (-Math.sign(event.deltaY) / 8), view.onCanvas(event));
  draw();
};
canvas.onkeydown = event => {
  const way = {ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1]}[event.key];
  if (!way || !view.canMove || event.altKey) return;
  event.preventDefault();
  view.move(way[0] * canvas.width / 8, way[1] * canvas.height / 8);
  draw();
};

const clicks = {
  play: () => play(!timer),
  back: () => { play(false); step(-1); },
  on: () => { play(false); step(1); },
  fit: () => view.zoom = null,
  actual: () => view.zoomTo(1),
  full: () => document.fullscreenElement ? document.exitFullscreen() : $("viewer").requestFullscreen(),
  undo: () => mask.undo(),
  invert: () => mask.invert(),
  save: () => mask.save(),
  plot: chooseNearest,
  copy,
};
for (const [id, action] of Object.entries(clicks)) {
  $(id).onclick = event => { action(event); draw(); };
}
choices.forEach((button, i) => button.onclick = () => choose(i));

document.onkeydown = event => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.type === "text") return;
  const key = event.key.toLowerCase(), other = view.zoom === null ? "actual" : "fit";
  const control = {k: "play", j: "back", l: "on", r: "removed", z: other, f: "full", m: "paint", c: "copy"}[key];
  const factor = {"+": 2, "=": 2, "-": 0.5}[key];
  if (control) $(control).click();
  if (factor) {
    view.zoomTo(view.scale * factor);
    draw();
  }
};
$("viewer").onsubmit = event => event.preventDefault();
$("full").hidden = !document.fullscreenEnabled;
document.oninput = window.onpageshow = draw;
new ResizeObserver(draw).observe(canvas);
choose(0);
