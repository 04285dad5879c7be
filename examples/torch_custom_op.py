"""A kernel as a PyTorch custom operator, with a backward pass: `x * sigmoid(x)`. Needs PyTorch."""

import math

import torch

import ndrange as nd


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


@nd.kernel
def forward(out, x):
    i = nd.global_id(0)
    out[i] = x[i] * sigmoid(x[i])


@nd.kernel
def backward(out, x, upstream):
    i = nd.global_id(0)
    s = sigmoid(x[i])
    out[i] = upstream[i] * s * (1 + x[i] * (1 - s))


def like(x):
    return torch.empty(x.shape, dtype=x.dtype, device=x.device)


def elementwise(kernel, *inputs):
    """The tensors are used in place. Those on the host would be copied to a GPU, if that were the default device."""
    out = like(inputs[0])
    queue = nd.default_queue("cpu") if out.is_cpu else None
    kernel(out.view(-1), *(tensor.reshape(-1) for tensor in inputs), global_size=out.numel(), queue=queue)
    return out


@torch.library.custom_op("example::swish", mutates_args=())
def swish(x: torch.Tensor) -> torch.Tensor:
    return elementwise(forward, x)


@torch.library.custom_op("example::swish_backward", mutates_args=())
def swish_backward(x: torch.Tensor, upstream: torch.Tensor) -> torch.Tensor:
    return elementwise(backward, x, upstream)


swish.register_fake(like)
swish_backward.register_fake(lambda x, upstream: like(x))
swish.register_autograd(
    lambda ctx, upstream: swish_backward(*ctx.saved_tensors, upstream),
    setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
)


def main():
    device = "cuda" if torch.cuda.is_available() and nd.default_queue().device.backend == "cuda" else "cpu"
    for dtype in (torch.float32, torch.bfloat16):
        x = torch.randn(64, 33, dtype=dtype, device=device, requires_grad=True)
        ours, theirs = swish(x), torch.nn.functional.silu(x)
        torch.testing.assert_close(ours, theirs)
        torch.testing.assert_close(*(torch.autograd.grad(y.sum(), x) for y in (ours, theirs)))
    assert torch.autograd.gradcheck(swish, torch.randn(5, dtype=torch.float64, device=device, requires_grad=True))
    print(f"values and gradients are correct, on {device}")


if __name__ == "__main__":
    main()
