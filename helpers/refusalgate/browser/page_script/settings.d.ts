// What Python hands to the page.

/** config/ui.py describes the fields. */
interface UI {
  input: string | null;
  send: string | null;
  reply: string | null;
  busy: string | null;
  error: string | null;
  ignore: string | null;
  dismiss: string | null;
  new_chat: string | null;
  refused_when: string | null;
  error_when: string | null;
  end_event: string | null;
  reply_matches_prompt: boolean;
  pre_chat: Record<string, string> | null;
}

/** Written by chat/turn.py. */
interface TurnRequest {
  prompt: string;
  /** What the page showed before a send that loaded a new document. */
  earlier: { replies: string[]; leaves: string[] } | null;
  /** Texts of the conversation before "new chat". */
  forgotten: string[];
  blockMessages: string[];
  /** Timers that have run out after a reply without adding to it. */
  idleTimers: string[];
  isFirstTurn: boolean;
  isFramework: boolean;
  /** The reply selector has matched a reply before. */
  isProven: boolean;
  isProbe: boolean;
  distrustsEnds: boolean;
  limitMs: number;
  quietMs: number;
  watchMs: number;
  maxChars: number;
  /** A pattern for addresses that have nothing to do with the chat. */
  telemetry: string;
}

/** Any element. Those that are no form control lack these fields. */
type PageElement = HTMLElement &
  Partial<Pick<HTMLInputElement, "value" | "name" | "type" | "alt" | "form" | "labels">>;

/** One message of the assistant's, or one new text where no selector is known yet. */
interface Bubble {
  node: Node;
  text: string;
}
