// <log-tail> shows the last lines of a container's log, and reads them again while it runs.
// Reading them all again needs no offset, so a restart or a rotation can neither repeat nor hide a line.

const FOLLOW_MS = 2000;
const RETRY_MS = 10000;
// A large or slow tail is read for at most one part in this many.
const REST_PER_READ = 10;

class LogTail extends HTMLElement {
  connectedCallback() {
    if (this.text) return;
    this.text = this.querySelector("pre");
    this.note = this.querySelector("[role=status]");
    this.text.scrollTop = this.text.scrollHeight;
    if (this.text.hidden) this.follow();
    else if ("live" in this.dataset) setTimeout(() => this.follow(), FOLLOW_MS);
  }

  get isBeingRead() {
    const selection = getSelection();
    const scrolledUp = this.text.scrollHeight - this.text.scrollTop - this.text.clientHeight > 20;
    return scrolledUp || (!selection.isCollapsed && this.text.contains(selection.anchorNode));
  }

  async read() {
    try {
      const reply = await fetch(this.dataset.url, { signal: AbortSignal.timeout(40000) });
      if (reply.ok && !reply.redirected) return await reply.json();
      return { trouble: "The console would not read this log. Reload the page.", is_live: reply.status >= 500 };
    } catch {
      return { trouble: "The console cannot be reached.", is_live: true };
    }
  }

  async follow() {
    if (!this.isConnected) return;
    const began = performance.now();
    const tail = this.isBeingRead || (document.hidden && !this.text.hidden) ? null : await this.read();
    if (!tail || this.isBeingRead) {
      this.say("Paused while you read. To follow again, scroll to the end, with nothing selected.");
      return void setTimeout(() => this.follow(), FOLLOW_MS / 4);
    }
    if (tail.trouble) {
      this.say(this.text.textContent ? `${tail.trouble} This text is from before that.` : tail.trouble);
    } else {
      if (this.text.textContent !== tail.text) this.text.textContent = tail.text;
      this.text.hidden = !tail.text;
      this.text.scrollTop = this.text.scrollHeight;
      const state = [!tail.text && "The log is empty.", tail.note, tail.is_live && `Following ${tail.container}.`];
      this.say(state.filter(Boolean).join(" "));
    }
    const pause = tail.trouble ? RETRY_MS : Math.max(FOLLOW_MS, REST_PER_READ * (performance.now() - began));
    if (tail.is_live) setTimeout(() => this.follow(), pause);
  }

  say(text) {
    if (this.note.textContent !== text) this.note.textContent = text;
  }
}

customElements.define("log-tail", LogTail);
