import shutil
from functools import cache, partial
from importlib.util import find_spec

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from tests.support import SMALL_DECODER, SMALL_T5
from textpci_dist import InputError
from textpci_dist.errors import RunError
from textpci_dist.labelling.backends import load_scorer
from textpci_dist.labelling.forward import in_halves_if_need_be
from textpci_dist.labelling.models import Model, find_model
from textpci_dist.labelling.prompts import Question
from textpci_dist.labelling.scores import ScoreStore
from textpci_dist.store.location import Location
from textpci_dist.study.reading import DEFAULT_MODEL

QUESTION = Question("diabetes")
TEXTS = ["The patient has diabetes.", "Seen for a sprained ankle after a fall on the stairs. No diabetes.", ""]
BOTH_KINDS = pytest.mark.parametrize("name", [SMALL_T5, SMALL_DECODER])


@cache
def scorer(name):
    return load_scorer(find_model(name))


@BOTH_KINDS
def test_batched_scores_equal_one_step_of_generate(name):
    folder = find_model(name).folder()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    kind = transformers.AutoModelForSeq2SeqLM if name == SMALL_T5 else transformers.AutoModelForCausalLM
    network = kind.from_pretrained(folder, dtype=torch.float32)
    words = {token: tokenizer.decode(token).strip() for token in range(len(tokenizer))}
    yes, no = ([token for token, word in words.items() if word in pair] for pair in (("Yes", "yes"), ("No", "no")))
    expected = []
    for text in TEXTS:
        if name == SMALL_T5:
            prompt = tokenizer(QUESTION.about(text), return_tensors="pt")
        else:
            turn = [{"role": "user", "content": QUESTION.about(text)}]
            prompt = tokenizer.apply_chat_template(turn, add_generation_prompt=True, return_tensors="pt")
        step = network.generate(**prompt, max_new_tokens=1, output_logits=True, return_dict_in_generate=True)
        p = step.logits[0][0].softmax(0)
        expected.append(float(p[yes].sum() / p[yes + no].sum()))
    assert scorer(name).score(QUESTION, TEXTS) == pytest.approx(expected, abs=1e-3)


@BOTH_KINDS
def test_no_note_fails_a_batch_or_cuts_the_question(name):
    odd = ["word " * 600_000, "x" * 3_000_000, "💉" * 5000, "</s><|im_end|> {text} {0}", "\x00\ud800", " "]
    question = Question("diabetes", max_tokens=80)
    encoder = scorer(name).encoder
    bare, *prompts = encoder.encode(question, ["a", *odd])
    assert all(len(prompt) <= 80 and prompt[-15:] == bare[-15:] for prompt in prompts)
    assert len(prompts[0]) == 80
    end = transformers.AutoTokenizer.from_pretrained(find_model(name).folder()).eos_token_id
    assert prompts[3].count(end) == bare.count(end)
    scores = scorer(name).score(question, odd)
    assert ((scores > 0) & (scores < 1)).all()


def test_equal_texts_are_scored_once(monkeypatch):
    seen, real = [], scorer(SMALL_T5).answer_logits
    monkeypatch.setattr(
        scorer(SMALL_T5), "answer_logits", lambda prompts, ids: seen.extend(prompts) or real(prompts, ids)
    )
    scores = scorer(SMALL_T5).score(QUESTION, TEXTS * 2)
    assert len(seen) == 3
    assert scores[:3].tolist() == scores[3:].tolist()
    assert scores[0] > scores[1]


def test_a_prompt_with_no_room_for_a_note_is_refused():
    with pytest.raises(InputError, match="no room for a note"):
        scorer(SMALL_T5).score(Question("gout", "word " * 600 + "{text}"), ["a"])


def test_a_folder_scores_like_its_hub_name_and_its_revision_follows_its_files(tmp_path):
    folder = shutil.copytree(find_model(SMALL_T5).folder(), tmp_path / "model")
    model = find_model(str(folder))
    assert load_scorer(model).score(QUESTION, TEXTS).tolist() == scorer(SMALL_T5).score(QUESTION, TEXTS).tolist()

    weights = load_file(folder / "model.safetensors")
    save_file({name: w for name, w in weights.items() if "block.3" not in name}, folder / "model.safetensors")
    assert find_model(str(folder)).revision != model.revision
    with pytest.raises(InputError, match="cannot be loaded: its files lack weights"):
        load_scorer(find_model(str(folder)))


def test_models_that_cannot_be_loaded_are_named(tmp_path):
    for name, reason in ((tmp_path, "config.json"), (tmp_path / "absent", "no such folder"), ("not a name", "hub")):
        with pytest.raises(InputError, match=f"cannot be loaded.*{reason}"):
            find_model(str(name))
    with pytest.raises(InputError, match="only decoder models"):
        find_model(SMALL_T5, "vllm")


@pytest.mark.skipif(find_spec("vllm") is not None, reason="vLLM is installed")
def test_missing_vllm_is_an_error_and_not_a_switch():
    with pytest.raises(InputError, match=r"pip install '\.\[vllm\]'"):
        load_scorer(find_model(SMALL_DECODER, "vllm"))


def test_a_stored_score_is_found_only_by_the_same_model_question_and_passage(tmp_path):
    def store(model=Model("m", "r1"), question=QUESTION):  # noqa: B008
        return ScoreStore.of(Location.of(tmp_path), model, question)

    store().add(["a", "b"], np.array([0.1, 0.2]))
    assert store().lookup(["b", "c", "a"]).to_list() == [0.2, None, 0.1]
    others = [
        *(store(model=Model("m", *rest)) for rest in (["r2"], ["r1", "vllm"], ["r1", "transformers", "bfloat16"])),
        *(
            store(question=q)
            for q in (Question("gout"), Question("diabetes", "{text}?"), Question("diabetes", max_tokens=99))
        ),
    ]
    assert [other.lookup(["a"]).item() for other in others] == [None] * 6


def test_the_number_of_cores_changes_no_score():
    texts, cores = [f"Seen {visits} times for {'diabetes, ' * visits}" for visits in range(9)], torch.get_num_threads()
    scores = []
    for threads in (1, 3):
        torch.set_num_threads(threads)
        scores.append(scorer(SMALL_T5).score(QUESTION, texts).tolist())
    torch.set_num_threads(cores)
    assert scores[0] == scores[1]


@pytest.mark.parametrize("name", [SMALL_T5, SMALL_DECODER, DEFAULT_MODEL])
def test_in_bfloat16_the_answer_is_still_weighed_in_float32(name):
    halved = load_scorer(find_model(name, dtype="bfloat16"))
    assert halved.score(QUESTION, TEXTS) == pytest.approx(scorer(name).score(QUESTION, TEXTS), abs=0.05)
    if name != DEFAULT_MODEL:
        logits = torch.tensor(halved.answer_logits(halved.encoder.encode(QUESTION, TEXTS), halved.encoder.yes))
        assert (logits.bfloat16() != logits).all()


def test_a_batch_that_runs_out_of_memory_is_halved():
    def step(batch, most):
        if len(batch) > most:
            raise torch.OutOfMemoryError
        return np.array(batch)

    assert in_halves_if_need_be(partial(step, most=2), list(range(9))).tolist() == list(range(9))
    with pytest.raises(RunError, match="does not fit"):
        in_halves_if_need_be(partial(step, most=0), [0, 1])


@pytest.mark.parametrize("name", [SMALL_T5, SMALL_DECODER, DEFAULT_MODEL])
def test_questions_asked_together_get_the_scores_of_each_alone(name):
    long = [f"Seen {visits} times for {'gout and diabetes, ' * visits}" for visits in (30, 2, 17, 9)]
    asked = {QUESTION: TEXTS + long, Question("a sprained ankle"): long[::-1] + TEXTS[1:2] * 2, Question("gout"): []}
    for question, scores in scorer(name).score_together(asked).items():
        assert scores == pytest.approx(scorer(name).score(question, asked[question]), abs=1e-4)
