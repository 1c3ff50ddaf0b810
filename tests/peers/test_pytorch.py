"""Agreement with PyTorch's pooling over one axis and over three, gradients included."""

import pytest
import samples
from targets.libraries import need

import acl_ops

torch = need("torch")

GEOMETRIES = [
    {"kernel_size": 2},
    {"kernel_size": 3, "stride": 2, "padding": 1},
    {"kernel_size": 4, "stride": 3, "padding": 2, "ceil_mode": True},
]


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize(
    ("mode", "options"),
    [
        *(("max", each | {"return_indices": True}) for each in GEOMETRIES),
        *(("max", each | {"dilation": 2}) for each in GEOMETRIES),
        *(("avg", each) for each in GEOMETRIES),
        ("avg", GEOMETRIES[2] | {"count_include_pad": False}),
    ],
)
def test_values_indices_and_gradients_equal_pytorchs(count, mode, options):
    x = torch.tensor(samples.values((2, 3, *(7, 9, 20)[-count:]), "float32", style="ties"))

    def outcome(pool, **more):
        results = pool(x.requires_grad_(), **options, **more)
        values, *indices = results if isinstance(results, tuple) else [results]
        slopes = torch.tensor(samples.values(values.shape, "float32").round())
        return values, *indices, *torch.autograd.grad(values, x, slopes)

    ours = getattr(acl_ops, f"pool{count}d")
    expected = outcome(getattr(torch.nn.functional, f"{mode}_pool{count}d"))
    torch.testing.assert_close(outcome(ours, mode=mode), expected)
    plain = ours(x.detach(), mode=mode, **options)
    torch.testing.assert_close(plain if isinstance(plain, tuple) else (plain,), expected[:-1])
