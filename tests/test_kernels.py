import os
import subprocess
import sys
import threading

import pytest
import torch
from kinerig.backend.raster import kernels
from kinerig.backend.raster.threads import on_every_thread

WHOLE_NUMBERS = {
    **dict.fromkeys(["width", "height", "tile", "count", "words"], "i32"),
    **dict.fromkeys(["splats", "starts", "spans", "part", "order", "unclaimed"], "*i64"),
    "strips": "*i32",
    "in_view": "*i1",
}


def test_workers_run_side_by_side():
    meeting, workers = threading.Barrier(torch.get_num_threads(), timeout=60), []
    on_every_thread(lambda worker, _: workers.append((worker, meeting.wait())))
    assert sorted(worker for worker, _ in workers) == list(range(torch.get_num_threads()))


def test_an_error_in_a_worker_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        on_every_thread(lambda worker, workers: 1 / (workers - 1 - worker))


@pytest.mark.parametrize("accelerator", ["mps", "cuda"])
def test_an_accelerator_without_triton_leaves_drawing_to_the_cpu(accelerator, monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", None)
    device = torch.device(accelerator)
    assert kernels.kernels_for.__wrapped__(device).workplace(device).type == "cpu"


def test_triton_compiles_every_kernel_for_cuda():
    """In a process of its own, since this one may have Triton interpret."""
    pytest.importorskip("triton")
    subprocess.run([sys.executable, __file__], env=os.environ | {"TRITON_INTERPRET": "0"}, check=True)


def compile_for_cuda():
    import triton
    from kinerig.backend.raster import projection_triton, silhouettes_triton, splats_triton, tiles_triton
    from triton.backends.compiler import GPUTarget

    for kernel in (
        *(projection_triton.generated(16, is_backward) for is_backward in (False, True)),
        *(each for module in (splats_triton, silhouettes_triton) for each in (module.forward, module.backward)),
        tiles_triton.mark,
        tiles_triton.deal,
    ):
        source = triton.compiler.ASTSource(
            kernel, {name: WHOLE_NUMBERS.get(name, "*fp32") for name in kernel.arg_names}
        )
        yield triton.compile(source, GPUTarget("cuda", 10 * kernels.OLDEST_CUDA, 32)).asm["cubin"]


if __name__ == "__main__":
    assert all(compile_for_cuda())
