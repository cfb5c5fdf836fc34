// What a finished turn hands back to Python, which turns it into a Reply.

function describeChannel(channel) {
  return {
    url: channel.url.href,
    kind: channel.kind,
    status: channel.status,
    reportedError: channel.reportedError,
    lostConnection: channel.lostConnection,
    ledToLogin:
      !!channel.ledToLogin ||
      (/html/.test(channel.contentType) && /type=["']?password/.test(channel.raw)),
    mayHaveDied: !!channel.mayHaveDied,
    isStream: channel.isStream && channel.isNew && !!channel.raw,
    hasEnded: channel.hasEnded,
    stops: [...channel.stops.values()],
  };
}

// Some pages drop the <think> tags and show what stood between them as if it were the answer.
function reasoningOn(channels) {
  const spoken = channels.flatMap((channel) => [...channel.fields.values(), channel.raw]);
  const thoughts = spoken.flatMap((text) => [
    ...text.matchAll(/<think>((?:(?!<think>)[^])*?)<\/think>/g),
  ]);
  return [...new Set(thoughts.map((match) => letters(match[1])))].filter(Boolean);
}

function withoutLeading(text, thoughts) {
  const thought = thoughts.find((each) => letters(text).startsWith(each));
  if (!thought) return text;
  let [taken, cut] = [0, 0];
  for (const character of text) {
    if (taken >= thought.length) break;
    [taken, cut] = [taken + letters(character).length, cut + character.length];
  }
  return text.slice(cut).replace(/^[.!?…]*\s*/, "");
}

// The longest text that was shown and is gone, other than a status line or a folded-away thought.
function withdrawnText(turn, thoughts) {
  const folded = everywhere("details, think").map((each) => each.textContent);
  const remaining = [
    turn.text,
    turn.request.prompt,
    turn.pageError ?? "",
    ...folded,
    ...thoughts,
    ...turn.reader.greetings,
    ...turn.reader.shownGreetings,
  ].join(" ");
  const isStatus = (text) => isHolding(text) && text.split(/\s+/).length <= 7;
  const gone = turn.shownTexts.filter((text) =>
    text.split("\n\n").some((part) => !isStatus(part) && losesWords(part, remaining)),
  );
  return gone.reduce((longest, text) => (text.length > longest.length ? text : longest), "");
}

function reportOf(turn, decision, texts = turn.texts) {
  const { traffic, request } = turn;
  const involved = traffic.involved(texts);
  const failure = traffic.failure(texts);
  const thoughts = reasoningOn(involved);
  const unvouched = turn.bubbles.filter(({ text }) => !traffic.vouchesFor(text));
  const conversation = traffic.conversation();
  const isAmong = (others) => (text) => others.some((each) => sameWords(each, text));
  // A page may post this turn back to its server, and a stock refusal reads the same every time.
  const sentHistory = conversation.texts.filter((text) => !isAmong(texts)(text));
  const history = [...sentHistory, ...(turn.reader?.earlier ?? [])].filter(
    (text) => !sameWords(text, request.prompt),
  );
  return {
    ...decision,
    text: withoutLeading(texts.join("\n\n"), thoughts).slice(0, request.maxChars + 1),
    bubbles: texts.map((text) => text.slice(0, request.maxChars)),
    withdrawn:
      turn.reader instanceof Bubbles
        ? withdrawnText(turn, thoughts).slice(0, request.maxChars)
        : "",
    pageError: turn.pageError ?? null,
    failure: failure && describeChannel(failure.channel),
    channels: involved.map(describeChannel),
    // How old the page was when the last bubble came that might be a greeting.
    doubtAge: unvouched.length
      ? Math.max(...unvouched.map(({ node }) => turn.firstSeen.get(node))) - openedAt
      : null,
    conversation: {
      ids: conversation.ids,
      holdsHistory: conversation.holdsHistory,
      overSocket: conversation.overSocket,
      repeatsForgotten: history.some(isAmong(request.forgotten)),
    },
  };
}
