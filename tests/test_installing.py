import subprocess
import sys
import zipfile
from pathlib import Path


def test_the_wheel_holds_the_model_the_recipes_and_the_page_and_works_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=Path(__file__).parents[1], check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)
    script = """
import swarmseg, swarmseg.config, swarmseg.model.folder as folder
print(folder.BUNDLED.parents[2], swarmseg.config.RECIPES.parents[1], sep="\\n")
print(swarmseg.config.load_recipe("mod30").overlap, swarmseg.load_model().name)
"""
    lines = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True).stdout
    assert lines.splitlines() == [str(tmp_path), str(tmp_path), "25 bundled"]
    assert (tmp_path / "swarmseg_service" / "static" / "index.html").is_file()
