// Keeps typed text away from the queues' shortcuts. shell.py runs this on every page.
//
// The server draws a text box some time after the key that opens it, and may replace a box while
// someone types in it. Meanwhile a temporary box has the focus, and then hands its text over.
// Streamlit's sanitizer drops a script that has a less-than sign.

window.evalcoreKeyboard ??= (() => {
    const TEXT_BOX = "textarea, input:not([type=checkbox], [type=radio], [type=file])";
    const OPENER = /st-key-opens-(\w)-(\w+)/; // As keyboard.py writes a button's key.
    const ENDING_KEYS = ["Enter", "Escape", "Tab"];

    const panel = Object.assign(document.createElement("label"), { className: "ec-type-ahead" });
    const buffer = document.createElement("input");
    panel.append("Waiting for the text box. Esc twice cancels.", buffer);
    let timer; // Looks for the real box while the temporary one is open.
    let heldKey; // The key that ended the text, which the real box must also get.
    let lastBox; // The box that is being typed in.

    function waitFor(findBox) {
        stopWaiting();
        [heldKey, buffer.value, buffer.readOnly] = [null, "", false];
        document.body.append(panel);
        buffer.focus();
        // A new box is empty at first, and text put into it then would replace its stored value.
        let [seen, times] = [null, 0];
        timer = setInterval(() => {
            const box = findBox();
            [seen, times] = [box, box && box === seen ? times + 1 : 0];
            if (times === 3) handOver(box);
        }, 20);
    }

    function stopWaiting() {
        clearInterval(timer);
        panel.remove();
    }

    function handOver(box) {
        const [text, key] = [buffer.value, heldKey];
        box.focus();
        stopWaiting();
        if (box.role === "combobox") box.select();
        else box.setSelectionRange(box.value.length, box.value.length);
        if (text) document.execCommand("insertText", false, text);
        if (key) setTimeout(() => box.dispatchEvent(new KeyboardEvent("keydown", key)));
    }

    const boxIn = (part) => document.querySelector(`[class*="${part}"] :is(${TEXT_BOX})`);
    const boxes = () => [...document.querySelectorAll(TEXT_BOX)];
    const typeInto = (part) => waitFor(() => boxIn(part));

    function keyInBuffer(event) {
        event.stopImmediatePropagation();
        if (event.key === "Escape" && (heldKey || !buffer.value)) {
            stopWaiting();
        } else if (ENDING_KEYS.includes(event.key)) {
            event.preventDefault();
            heldKey ??= event;
            buffer.readOnly = true;
        }
    }

    function keyInBox(event, box) {
        if (ENDING_KEYS.includes(event.key) && !(box.type === "textarea" && event.key === "Enter"))
            lastBox = null;
        // The first Esc closes an open list of options.
        if (event.key === "Escape" && box.ariaExpanded !== "true") box.blur();
        const form = event.key === "Enter" && box.closest("[class*=st-key-enter-submits]");
        // A box hands its text to the server once it has been drawn again.
        if (form) requestAnimationFrame(() => setTimeout(() => form.querySelector("button").click()));
    }

    function keyOutside(event) {
        if (event.ctrlKey || event.metaKey || event.altKey || event.key.length !== 1) return;
        const opener = document.querySelector(
            `[class*="st-key-opens-${CSS.escape(event.key.toUpperCase())}-"] button`,
        );
        if (lastBox?.isConnected === false && document.querySelector("button kbd")) {
            const label = lastBox.ariaLabel;
            event.stopImmediatePropagation();
            waitFor(() => boxes().find((box) => box.ariaLabel === label));
        } else if (opener) {
            event.stopImmediatePropagation();
            event.preventDefault();
            opener.click();
        }
    }

    const listen = (type, listener) => addEventListener(type, listener, true);
    listen("keydown", (event) => {
        if (event.isComposing) return;
        if (event.target === buffer) keyInBuffer(event);
        else if (event.target.matches?.(TEXT_BOX)) keyInBox(event, event.target);
        else keyOutside(event);
    });
    listen("click", ({ target }) => {
        const opens = target.closest?.("[class*=st-key-opens-]")?.className.match(OPENER);
        if (opens) typeInto(opens[2]);
    });
    listen("pointerdown", ({ target }) => {
        if (target !== lastBox) lastBox = null;
        if (!panel.contains(target)) stopWaiting();
    });
    listen("input", ({ target }) => {
        if (target !== buffer && target.matches(TEXT_BOX)) lastBox = target;
    });
    listen("focusin", ({ target }) => {
        // A list of options keeps the focus after a choice, when nobody is typing in it.
        const isTyping = target !== buffer && target.matches(TEXT_BOX) && target.role !== "combobox";
        lastBox = isTyping ? target : null;
    });
    listen("focusout", ({ target }) =>
        setTimeout(() => {
            const wasLeft = target.isConnected && target !== document.activeElement;
            if (wasLeft && target === lastBox) lastBox = null;
        }),
    );
    return { typeInto };
})();
