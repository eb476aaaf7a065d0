// The list's tick boxes. Its actions are off while they would apply to nothing.
"use strict";
{
  const list = document.getElementById("saga-list");
  const all = document.getElementById("saga-tick-all");
  if (all) {
    const boxes = [...list.querySelectorAll("[name=id]")];
    const update = (event) => {
      if (event.target === all) boxes.forEach((box) => (box.checked = all.checked));
      if (event.target.type === "checkbox") list.elements.scope.value = "ticked";
      const ticked = boxes.filter((box) => box.checked).length;
      all.checked = ticked === boxes.length;
      all.indeterminate = ticked > 0 && !all.checked;
      for (const button of list.querySelectorAll("button")) {
        button.disabled = !ticked && list.elements.scope.value === "ticked";
      }
    };
    list.addEventListener("change", update);
    window.addEventListener("pageshow", update);
  }
}
