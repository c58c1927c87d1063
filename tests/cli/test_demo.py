import re

import PIL.Image

from augpipe.cli import demo, main


def test_demo_prints_the_spec_and_the_rate_and_writes_a_sheet(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(demo, "_EPOCHS", 1)
    main(["demo"])
    printed = capsys.readouterr().out
    assert "shape=(32, 224, 224, 3), dtype=tf.float32" in printed
    for source in ("JPEG files", "cache"):
        assert re.search(rf"From the {source}: +[\d,]+ images a second", printed)
    assert PIL.Image.open("preview.png").width == 800
