// A painted mask. Its canvas has the frame's size, and is red where the frame is left alone.
class Mask {
  constructor(clip) {
    this.clip = clip;
    this.canvas = this.#blank();
    this.pen = this.canvas.getContext("2d");
    this.steps = [];  // strokes and inversions, which are painted again after an undo
  }

  get isUsed() {
    return this.steps.length > 0;
  }

  get isSaved() {
    return this.savedName === this.name;
  }

  beginStroke(point, width, protects) {
    this.steps.push({points: [point], width, protects});
    this.extendStroke(point);
  }

  extendStroke(point) {
    const stroke = this.steps.at(-1);
    stroke.points.push(point);
    this.#paintSegment(stroke, stroke.points.length - 1);
    this.#rename();
  }

  invert() {
    this.steps.push({inverts: true});
    this.#repaint();
  }

  undo() {
    this.steps.pop();
    this.#repaint();
  }

  // As a PNG file that is white where rain is to be removed, and black elsewhere.
  save() {
    const picture = this.#blank(), pen = picture.getContext("2d");
    pen.fillStyle = "white";
    pen.fillRect(0, 0, picture.width, picture.height);
    pen.globalCompositeOperation = "destination-out";
    pen.drawImage(this.canvas, 0, 0);
    pen.globalCompositeOperation = "destination-over";
    pen.fillStyle = "black";
    pen.fillRect(0, 0, picture.width, picture.height);
    if (!this.name) this.#rename();
    this.savedName = this.name;
    Object.assign(document.createElement("a"), {href: picture.toDataURL(), download: this.name}).click();
  }

  // A browser renames a download whose name is taken, and the command would then use the old mask.
  #rename() {
    this.name = `${this.clip.stem}.mask-${Date.now().toString(36)}.png`;
  }

  #repaint() {
    const {pen, canvas} = this;
    pen.clearRect(0, 0, canvas.width, canvas.height);
    for (const step of this.steps) {
      if (step.inverts) {
        pen.globalCompositeOperation = "xor";
        pen.fillStyle = "red";
        pen.fillRect(0, 0, canvas.width, canvas.height);
      } else {
        for (let end = 1; end < step.points.length; end++) this.#paintSegment(step, end);
      }
    }
    this.#rename();
  }

  #paintSegment({points, width, protects}, end) {
    const {pen, clip: {aspect}} = this;
    pen.save();
    pen.scale(1 / aspect, 1);  // the brush is round on the screen, also if pixels are not square
    pen.globalCompositeOperation = protects ? "source-over" : "destination-out";
    Object.assign(pen, {strokeStyle: "red", lineWidth: width, lineCap: "round"});
    pen.beginPath();
    pen.moveTo(points[end - 1].x * aspect - 0.01, points[end - 1].y);  // a line of no length is not drawn
    pen.lineTo(points[end].x * aspect, points[end].y);
    pen.stroke();
    pen.restore();
  }

  #blank() {
    return Object.assign(document.createElement("canvas"), {width: this.clip.width, height: this.clip.height});
  }
}
