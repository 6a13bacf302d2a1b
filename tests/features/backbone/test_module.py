import json

import numpy as np
import pytest
from sklearn.base import clone
from tiny_networks import pictures

from lineal import LinealError
from lineal.features import Backbone, from_recipe, to_recipe

torch = pytest.importorskip("torch")
nn = torch.nn
IMAGES = pictures((16, 16), (16, 16))
PLANES = torch.tensor(np.array(IMAGES) / 127.5 - 1).float().permute(0, 3, 1, 2)
INPUT = {"size": 16, "mean": 0.5, "std": 0.5}


def convolution(last=nn.ReLU):
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(3, 5, 4, 4), nn.BatchNorm2d(5), nn.Dropout(), last())


class Tokens(nn.Module):
    def forward(self, images):
        patches = images[..., ::4, ::4].flatten(2).mT
        return torch.cat([patches.amax(1, keepdim=True), patches], 1)


def test_a_feature_map_is_averaged_and_the_module_is_left_as_it_was():
    module = convolution()
    found = clone(Backbone(module, **INPUT)).transform(IMAGES)
    assert module.training
    np.testing.assert_allclose(found, module.eval()(PLANES).mean((2, 3)).detach(), atol=1e-5)


def test_tokens_are_pooled():
    patches = PLANES[..., ::4, ::4]
    expected = np.hstack([patches.amax((2, 3)), patches.mean((2, 3))])
    np.testing.assert_allclose(
        Backbone(Tokens(), pooling="both", **INPUT).transform(IMAGES), expected, atol=1e-5
    )


def test_a_saved_model_asks_for_its_module_and_knows_it():
    backbone = Backbone(convolution(), **INPUT)
    recipe, arrays = to_recipe(backbone)
    restored = from_recipe(json.loads(json.dumps(recipe)), arrays)
    with pytest.raises(LinealError, match=r"needs the PyTorch module Sequential.*attach"):
        restored.transform(IMAGES)
    with pytest.raises(LinealError, match="not the Sequential"):
        restored.attach(convolution(nn.Tanh))
    np.testing.assert_array_equal(
        restored.attach(convolution()).transform(IMAGES), backbone.transform(IMAGES)
    )


def test_the_same_weights_in_other_code_are_not_served_from_the_cache():
    counts = [
        Backbone(convolution(last), **INPUT).extract(IMAGES).computed for last in (nn.ReLU, nn.Tanh, nn.ReLU)
    ]
    assert counts == [2, 2, 0]


def test_a_module_that_takes_no_image_is_explained():
    with pytest.raises(LinealError, match="Cannot load Linear"):
        Backbone(nn.Linear(3, 3)).transform(IMAGES)
