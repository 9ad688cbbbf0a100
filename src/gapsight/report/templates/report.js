// What every page does: sliders, copy buttons, and pictures at full size.
"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const made = (tag, properties) => Object.assign(document.createElement(tag), properties);
document.documentElement.classList.add("scripted");

for (const slider of all(".slider")) {
  const input = slider.querySelector("input");
  const follow = () => {
    slider.style.setProperty("--at", `${input.value}%`);
    input.setAttribute("aria-valuetext", `${input.value}% of the original`);
  };
  input.addEventListener("input", follow);
  follow();
}

// In a narrow caption, a path breaks after a slash and not inside a name.
for (const node of all("figcaption, figcaption *").flatMap((one) => [...one.childNodes])) {
  if (node.nodeType !== Node.TEXT_NODE || !node.data.includes("/")) continue;
  node.replaceWith(...node.data.split(/(?<=\/)/).flatMap((part) => [part, made("wbr")]));
}

function copy(button) {
  getSelection().selectAllChildren(button.closest(".command").querySelector("pre"));
  // Unlike navigator.clipboard, this works on a page that is served without TLS.
  button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

// A link to a file would be dead once the page is mailed. So the page's own copy is shown, and the
// file takes its place if it loads.
function view(opener) {
  const { file } = opener.dataset;
  const viewer = document.querySelector(".viewer");
  const caption = viewer.querySelector("figcaption");
  const near = opener.closest("figure");
  const own = near && all("img", near).find((image) => image.dataset.file === file);
  const show = (image, words) => {
    image?.classList.toggle("coarse", Math.max(image.naturalWidth, image.naturalHeight) <= 128);
    caption.textContent = words;
    caption.parentElement.replaceChildren(...(image ? [image] : []), caption);
  };
  show(own?.cloneNode(), "");
  viewer.dataset.showing = file;
  viewer.showModal();
  const whole = made("img", { alt: own?.alt ?? file });
  whole.onload = whole.onerror = (event) => {
    if (viewer.dataset.showing !== file) return;
    const away = `The file ${file} is in the run's folder, which is not beside this page.`;
    if (event.type === "load") show(whole, `The file ${file}, as it was saved.`);
    else show(own?.cloneNode(), own ? `This is a compressed copy. ${away}` : away);
  };
  whole.src = `./${file.split("/").map(encodeURIComponent).join("/")}`;
}

document.addEventListener("click", ({ target }) => {
  if (target.matches(".copy")) copy(target);
  else if (target.closest(".viewer")) target.matches("dialog, img") && target.closest(".viewer").close();
  else if (target.matches("[data-file]")) view(target);
});
