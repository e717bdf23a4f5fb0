"""From a passage to the tokens that a model reads, and the tokens that count as its answer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from textpci_dist.errors import InputError
from textpci_dist.study.reading import DEFAULT_PROMPT

SIGN_PROMPT = "{text}\n\nBased on this note, is the following true? {condition} Yes or No?"
# No token is this long on average, so cutting here first spares the tokenizer a 3 MB word.
_CHARACTERS_PER_TOKEN = 32
_MIN_NOTE_TOKENS = 8
_FALLBACK_BUDGET = 2048


@dataclass(frozen=True)
class Question:
    condition: str
    template: str = DEFAULT_PROMPT
    max_tokens: int | None = None

    def about(self, text: str) -> str:
        # Not str.format: braces in the template or the note are text.
        before, after = (part.replace("{condition}", self.condition) for part in self.template.split("{text}"))
        return before + text + after

    @property
    def statement(self) -> str:
        """The question as a classifier takes it."""
        return self.condition if self.template == SIGN_PROMPT else f"The patient has {self.condition}."


def token_limit(tokenizer: Any, config: Any) -> int:
    text_config = config if config.is_encoder_decoder else config.get_text_config()
    stated = [getattr(text_config, name, None) for name in ("max_position_embeddings", "n_positions")]
    limits = [limit for limit in (*stated, tokenizer.model_max_length) if limit and limit < 1e9]
    return min(limits, default=_FALLBACK_BUDGET)


def as_plain_tokens(tokenizer: Any, texts: Sequence[str], budget: int) -> list[str]:
    """A note that spells out a control token, such as </s>, must not end the prompt."""
    added = {token.content for token in tokenizer.added_tokens_decoder.values() if token.special}
    special = sorted(added | set(tokenizer.all_special_tokens), key=len, reverse=True)
    pattern = re.compile("|".join(map(re.escape, special)) or "(?!)")
    return [
        pattern.sub(" ", text[: budget * _CHARACTERS_PER_TOKEN].encode(errors="replace").decode()) for text in texts
    ]


class PromptEncoder:
    """Shared by the back ends, so that they read the same tokens and weigh the same answers."""

    def __init__(self, tokenizer: Any, config: Any) -> None:
        self._tokenizer = tokenizer
        self._chat = bool(tokenizer.chat_template) and not config.is_encoder_decoder
        # One place is left for the answer.
        self.budget = token_limit(tokenizer, config) - 1
        self.yes, self.no = self._answer_ids("Yes"), self._answer_ids("No")

    def encode(self, question: Question, texts: Sequence[str]) -> list[list[int]]:
        """One prompt a text. A text that does not fit loses its end; the question is never cut."""
        budget = min(self.budget, question.max_tokens or self.budget)
        if (bare := len(self._tokens(question, [""])[0])) + _MIN_NOTE_TOKENS > budget:
            raise InputError(
                f"The prompt takes {bare} of the {budget} tokens allowed, which leaves no room for a note. "
                "Shorten `proximal.prompt`, or raise `proximal.max_tokens`."
            )
        texts = as_plain_tokens(self._tokenizer, texts, budget)
        prompts = zip(texts, self._tokens(question, texts), strict=True)
        return [self._fitted(question, text, tokens, budget) for text, tokens in prompts]

    def _fitted(self, question: Question, text: str, tokens: list[int], budget: int) -> list[int]:
        while (excess := len(tokens) - budget) > 0:
            pieces = self._tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
            starts = [start for start, _ in pieces["offset_mapping"]]
            text = text[: min(starts[-excess], len(text) - 1) if excess < len(starts) else 0]
            tokens = self._tokens(question, [text])[0]
        return tokens

    def _tokens(self, question: Question, texts: Sequence[str]) -> list[list[int]]:
        prompts = [question.about(text) for text in texts]
        if self._chat:
            turns = [[{"role": "user", "content": prompt}] for prompt in prompts]
            # A model that thinks first would open with neither Yes nor No.
            options = {"tokenize": False, "add_generation_prompt": True, "enable_thinking": False}
            prompts = self._tokenizer.apply_chat_template(turns, **options)
        return self._tokenizer(prompts, add_special_tokens=not self._chat, verbose=False)["input_ids"]

    def _answer_ids(self, word: str) -> list[int]:
        spellings = [space + form for form in (word, word.lower()) for space in ("", " ")]
        encoded = [self._tokenizer.encode(spelling, add_special_tokens=False) for spelling in spellings]
        ids = {tokens[0] for tokens in encoded if len(tokens) == 1} - {self._tokenizer.unk_token_id}
        if not ids:
            raise ValueError(f"its vocabulary has no single token for '{word}'")
        return sorted(ids)
