import asyncio
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.util import find_spec
from pathlib import Path

import pytest

from agentsandbox.errors import ConfigError
from agentsandbox.modules.builtin.sentiment import SentimentConfig, sentiment_analysis
from agentsandbox.modules.builtin.sentiment.labels import label_scores, weigh
from agentsandbox.modules.step import Step

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

# The first run downloads 670 MB.
pytestmark = pytest.mark.timeout(900)
needs_transformers = pytest.mark.skipif(
    not (find_spec("torch") and find_spec("transformers")),
    reason='needs the extra: pip install ".[transformers]"',
)


async def analyze(input_data, model="bert-base", folder=Path()):
    return await sentiment_analysis(SentimentConfig(model=model), input_data, Step(folder=folder))


@pytest.mark.parametrize(
    ("labels", "scores"),
    [
        (["1 star", "2 stars", "3 stars", "4 stars", "5 stars"], [0, 0.25, 0.5, 0.75, 1]),
        (["POSITIVE", "NEGATIVE"], [1, 0]),
        (["NEG", "NEU", "POS"], [0, 0.5, 1]),
        (["Very Negative", "Negative", "Positive", "very_positive"], [0, 0.25, 0.75, 1]),
        (["negative (stars 1, 2 and 3)", "positive (stars 4 and 5)"], [0, 1]),
    ],
)
def test_labels_map_to_scores(labels, scores):
    assert label_scores("m", labels) == scores


@pytest.mark.parametrize("labels", [["LABEL_0", "LABEL_1"], ["neutral", "entailment"], ["pos"], []])
def test_other_labels_are_refused(labels):
    with pytest.raises(ConfigError, match="say nothing of sentiment"):
        label_scores("m", labels)


def test_confidence_is_the_chance_of_the_label_given():
    stars = [0, 0.25, 0.5, 0.75, 1]
    assert weigh(stars, [0, 0, 0, 0.5, 0.5]) == (0.875, 1)
    assert weigh(stars, [0.5, 0, 0, 0, 0.5]) == (0.5, 0)


async def test_a_missing_extra_is_named(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "agentsandbox.modules.builtin.sentiment.network", False)
    with pytest.raises(ConfigError, match='the "transformers" extra'):
        await analyze("good", str(tmp_path))


async def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(ConfigError, match="no model folder at"):
        await analyze("good", "./nowhere", tmp_path)


@needs_transformers
async def test_a_folder_whose_labels_are_not_sentiment_is_refused(tmp_path):
    (tmp_path / "topics").mkdir()
    config = {"model_type": "bert", "id2label": {0: "sport", 1: "news"}}
    (tmp_path / "topics/config.json").write_text(json.dumps(config))
    with pytest.raises(ConfigError, match=r"\(sport, news\) say nothing of sentiment"):
        await analyze("good", "topics", tmp_path)


@needs_transformers
async def test_64_steps_load_a_folder_once_and_off_the_loop(tmp_path, monkeypatch):
    import transformers

    from agentsandbox.modules.builtin.sentiment import network

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good"]
    (tmp_path / "vocab.txt").write_text("\n".join(words))
    sizes = {"hidden_size": 12, "num_hidden_layers": 1, "max_position_embeddings": 32}
    config = transformers.BertConfig(vocab_size=6, id2label={0: "neg", 1: "pos"}, **sizes)
    transformers.BertForSequenceClassification(config).save_pretrained(tmp_path)
    loads, real = [], network.Network

    def load(source):
        loads.append(threading.current_thread())
        return real(source)

    monkeypatch.setattr(network, "Network", load)
    results = await asyncio.gather(*(analyze("good " * 99, ".", tmp_path) for _ in range(64)))
    assert results == [results[0]] * 64
    assert len(loads) == 1
    assert loads != [threading.current_thread()]


class EmptyHub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(404)
        self.send_header("X-Error-Code", "RepoNotFound")
        self.end_headers()

    do_GET = do_HEAD


@needs_transformers
def test_a_name_that_does_not_exist_is_refused(tmp_path):
    code = (
        "import asyncio; from agentsandbox.modules.builtin import sentiment as s; "
        "asyncio.run(s.sentiment_analysis(s.SentimentConfig(model='bert-bse'), 'good', s.Step()))"
    )
    with HTTPServer(("127.0.0.1", 0), EmptyHub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        # The hub's address is read on import, hence the process.
        local = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "no_proxy": "127.0.0.1"}
        environment = {**os.environ, **local, "HF_HOME": str(tmp_path)}
        ended = subprocess.run(
            [sys.executable, "-c", code], env=environment, capture_output=True, text=True
        )
        hub.shutdown()
    assert 'ConfigError: Model "bert-bse" cannot be loaded' in ended.stderr
    assert 'Did you mean "bert-base"?' in ended.stderr


@needs_transformers
async def test_bert_scores_both_languages_the_same_alone_or_in_a_list():
    texts = ["Terrible!", "非常好，很满意！", "", "质量很差，非常失望", "Love it \ud83d"]
    results = (await analyze(texts))["results"]
    labels = [result["sentiment_label"] for result in results]
    assert labels == ["negative", "positive", "neutral", "negative", "positive"]
    for text, result in zip(texts, results, strict=True):
        assert {"text": text, **await analyze(text)} == pytest.approx(result, abs=1e-3)


@needs_transformers
async def test_bert_reads_past_its_first_window():
    opening = "I love it, it is wonderful. " * 64
    result = await analyze(opening + "Terrible, the worst thing I ever bought. " * 200)
    assert result["sentiment_score"] < 0.4
