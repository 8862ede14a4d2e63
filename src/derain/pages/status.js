// Pictures are fetched one at a time, as a browser opens only six streams to a server.
const REFRESH = 500; // milliseconds
const PATIENCE = 5000;
const cards = new Map();

async function get(path) {
  // Without any user and password in the page's address, which fetch refuses.
  const url = new URL(path, location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(PATIENCE) });
  if (!response.ok) throw new Error(response.statusText);
  return response;
}

function setText(element, text) {
  if (element.textContent !== text) element.textContent = text; // keeps the user's selection
}

function showCamera(card, name, camera) {
  const up = camera.state === "up";
  card.dataset.state = camera.state;
  setText(card.querySelector("h2"), name);
  setText(card.querySelector(".state"), camera.state);
  setText(card.querySelector(".source"), camera.source);
  setText(card.querySelector("p.problem"), camera.error ?? "");
  const measures = {
    rain: camera.raining ? `${Math.max(Math.round(100 * camera.rain), 1)}%` : "dry",
    size: `${camera.width} × ${camera.height}`,
    fps: `${camera.fps} fps`,
    delay: `${camera.delay.toFixed(2)} s`,
  };
  for (const field of card.querySelectorAll("[data-fact]")) {
    const fact = field.dataset.fact;
    if (fact in measures) setText(field, up ? measures[fact] : "–");
    else setText(field, camera[fact].toLocaleString());
  }
  const list = card.querySelector("ul");
  while (list.children.length > camera.outputs.length) list.lastChild.remove();
  camera.outputs.forEach((output, index) => {
    const line = list.children[index] ?? list.appendChild(document.createElement("li"));
    const verb = output.kind === "record" ? "Recording" : "Publishing";
    const lost = output.dropped ? ` (${output.dropped.toLocaleString()} frames lost)` : "";
    line.className = output.error ? "problem" : "";
    setText(line, `${verb} to ${output.target}: ${output.error ?? output.state}${lost}`);
  });
}

function showSite(status) {
  const cameras = Object.entries(status.cameras);
  for (const [name, card] of cards) {
    if (Object.hasOwn(status.cameras, name)) continue;
    card.remove();
    cards.delete(name);
  }
  for (const [name, camera] of cameras) {
    if (!cards.has(name)) {
      const card = document.querySelector("template").content.firstElementChild.cloneNode(true);
      cards.set(name, document.querySelector("main").appendChild(card));
    }
    showCamera(cards.get(name), name, camera);
  }
  const up = cameras.filter(([, camera]) => camera.state === "up").length;
  const rainy = cameras.filter(([, camera]) => camera.raining).length;
  setText(document.querySelector("#summary"), `${up} of ${cameras.length} up, ${rainy} in rain`);
  const refusal = status.config_error && `The last reload was refused:\n${status.config_error}`;
  setText(document.querySelector("#problem"), refusal ?? "");
}

// One picture holds the same frame before and after, side by side.
async function showPictures(card, name) {
  const response = await get(`cameras/${encodeURIComponent(name)}/both.jpg`);
  const both = await createImageBitmap(await response.blob());
  card.querySelectorAll("canvas").forEach((canvas, side) => {
    canvas.width = both.width / 2;
    canvas.height = both.height;
    canvas.getContext("2d").drawImage(both, -side * canvas.width, 0);
  });
  both.close();
}

function isInView(card) {
  const box = card.getBoundingClientRect();
  return box.bottom > 0 && box.top < innerHeight;
}

async function refresh() {
  try {
    if (!document.hidden) {
      showSite(await (await get("status")).json());
      for (const [name, card] of cards) if (isInView(card)) await showPictures(card, name);
    }
  } catch {
    setText(document.querySelector("#problem"), "The server does not answer. This page is stale.");
  }
  setTimeout(refresh, REFRESH);
}

refresh();
