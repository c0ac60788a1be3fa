import pytest

from gluonface.cli.settings import configure, parse_assignments
from gluonface.core.errors import InputError
from gluonface.training.recipes import get_recipe


def test_the_papers_schedule():
    recipe = get_recipe("paper")
    per_epoch = 12_880 // (8 * 2)
    total = recipe.total_steps(12_880, slots=2)
    assert (total, recipe.crop_size) == (90 * per_epoch, 640)
    rates = [recipe.compute_rate(int(epoch * per_epoch), total) for epoch in (0, 2, 5, 49.9, 50, 69.9, 70, 89.9)]
    assert rates == pytest.approx([1e-3, 4.6e-3, 1e-2, 1e-2, 1e-3, 1e-3, 1e-4, 1e-4])


def test_the_lean_schedule_is_flat_and_then_falls():
    recipe = get_recipe("lean", rate=1, warmup_steps=9, decay_share=0.5)
    assert [recipe.compute_rate(step, 100) for step in (0, 9, 50, 75, 99)] == pytest.approx([0.1, 1, 1, 0.5, 0.02])


def test_settings_as_people_type_them():
    settings = parse_assignments(["Context=SSH", " deformable = False", "decay-share=0.25", "epochs=2"])
    config, recipe = configure("PyramidKey_MNetV2_100", "lean", settings)
    assert (config.context, config.deformable, config.filters) == ("ssh", False, 128)
    assert (recipe.decay_share, recipe.total_steps(80, 1)) == (0.25, 20)


@pytest.mark.parametrize("text", ["steps", "steps=1.5", "steps=0", "rate=nan", "rate=0,1", "speed=1", "decay_share=2"])
def test_a_bad_setting_is_named(text):
    with pytest.raises(InputError, match=text.partition("=")[0]):
        configure("pyramidkey_mnetv2_025", "lean", parse_assignments([text]))
