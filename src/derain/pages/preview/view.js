// Which part of the picture the canvas shows. All lengths on the canvas are in device pixels.
class View {
  constructor(canvas, clip) {
    this.canvas = canvas;
    this.clip = clip;
    this.zoom = null;  // device pixels a row of the picture; null fits the whole picture in
    this.centre = {x: clip.width / 2, y: clip.height / 2};
  }

  get fitted() {
    const {canvas, clip} = this;
    return Math.min(canvas.width / (clip.width * clip.aspect), canvas.height / clip.height);
  }

  get scale() {
    return this.zoom ?? this.fitted;
  }

  get canMove() {
    return this.scale > this.fitted;
  }

  // From the picture's pixels to the canvas's. It never shows more border than it must.
  get matrix() {
    const {canvas, clip, centre, scale} = this;
    const offset = (room, length, middle) => Math.round(
      length <= room ? (room - length) / 2 : Math.min(0, Math.max(room - length, room / 2 - middle)));
    const across = scale * clip.aspect;
    return new DOMMatrix([
      across, 0, 0, scale,
      offset(canvas.width, clip.width * across, centre.x * across),
      offset(canvas.height, clip.height * scale, centre.y * scale),
    ]);
  }

  onCanvas(event) {
    const box = this.canvas.getBoundingClientRect(), density = this.canvas.width / box.width;
    return {x: (event.clientX - box.left) * density, y: (event.clientY - box.top) * density};
  }

  inPicture(point) {
    return this.matrix.inverse().transformPoint(point);
  }

  move(right, down) {
    const {width, height} = this.canvas;
    this.centre = this.inPicture({x: width / 2 - right, y: height / 2 - down});
  }

  // What lies under `point` stays there.
  zoomTo(zoom, point = {x: this.canvas.width / 2, y: this.canvas.height / 2}) {
    const held = this.inPicture(point);
    this.zoom = Math.min(Math.max(zoom, Math.min(this.fitted, 1)), Math.max(this.fitted, 16));
    this.centre = {
      x: held.x + (this.canvas.width / 2 - point.x) / (this.zoom * this.clip.aspect),
      y: held.y + (this.canvas.height / 2 - point.y) / this.zoom,
    };
  }
}
