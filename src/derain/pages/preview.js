const $ = id => document.getElementById(id);
const canvas = document.querySelector("canvas"), pen = canvas.getContext("2d");
const choices = [...document.querySelectorAll(".moment")];
let pairs = [], timer = null;

function draw() {
  const [before, after] = pairs[$("frame").value], strength = +$("strength").value;
  const width = canvas.width = before.width, height = canvas.height = before.height;
  const split = Math.round(width * $("wipe").value / 100), removed = $("removed").checked;
  pen.drawImage(before, 0, 0);
  pen.save();
  pen.rect(split, 0, width, height);
  pen.clip();
  pen.globalAlpha = strength;
  pen.drawImage(after, 0, 0);
  if (removed) {
    pen.globalAlpha = 1;
    pen.globalCompositeOperation = "difference";
    pen.drawImage(before, 0, 0);
    pen.globalCompositeOperation = "lighter";
    for (let doubling = 0; doubling < 2; doubling++) pen.drawImage(canvas, 0, 0);
  }
  pen.restore();
  pen.fillStyle = "white";
  pen.fillRect(split - 1, 0, 2, height);
  pen.beginPath();
  pen.arc(split, height / 2, Math.max(width / 80, 4), 0, 2 * Math.PI);
  pen.fill();
  $("side").textContent = removed ? "Removed, four times as bright" : "After";
  $("count").textContent = `${+$("frame").value + 1} of ${pairs.length}`;
  $("level").textContent = strength.toFixed(2);
  $("command").textContent = COMMAND + (strength < 1 ? ` --strength ${strength}` : "");
}

function step(by) {
  $("frame").value = (+$("frame").value + by + pairs.length) % pairs.length;
  draw();
}

function play(on) {
  clearInterval(timer);
  timer = on ? setInterval(step, 1000 / RATE, 1) : null;
  $("play").ariaPressed = on;
}

async function choose(index) {
  const load = src => new Promise(done => {
    const image = Object.assign(new Image(), {src, onload: () => done(image)});
  });
  pairs = await Promise.all(MOMENTS[index].frames.map(pair => Promise.all(pair.map(load))));
  choices.forEach((button, i) => button.ariaPressed = i === index);
  $("frame").max = pairs.length - 1;
  $("frame").value = pairs.length >> 1;
  draw();
}

$("play").onclick = () => play(!timer);
$("back").onclick = () => { play(false); step(-1); };
$("on").onclick = () => { play(false); step(1); };
choices.forEach((button, i) => button.onclick = () => choose(i));
document.oninput = draw;
document.onkeydown = event => {
  const control = {k: "play", j: "back", l: "on", r: "removed"}[event.key.toLowerCase()];
  if (control && !(event.ctrlKey || event.metaKey || event.altKey)) $(control).click();
};
choose(0);
