"""Arrays across devices and threads, and their memory."""

import threading

import numpy as np
import pytest

import gpustat as gs
from tests.support.arrays import assert_same, numbers
from tests.support.common import run_python


def test_work_goes_from_the_cpu_to_the_other_device(opencl_device):
    (on_device, x), (on_cpu, _) = numbers(opencl_device), numbers("cpu")
    operations = [
        np.add,
        lambda a, b: np.where(a > 1, b, 0),
        lambda a, b: np.vstack([a, b]),
        lambda a, b: a[b > 1],
    ]
    for operation in operations:
        for result in (operation(on_device.T, on_cpu.T), operation(on_cpu.T, on_device.T)):
            assert result.device is opencl_device
            assert_same(result, operation(x.T, x.T))
    on_cpu += on_device
    on_cpu[on_device > 3], on_device[0] = on_device[0, 0], on_cpu[0]
    assert on_cpu.device.spec == "cpu"
    assert_same(on_cpu, np.where(x > 3, 0, 2 * x))
    assert_same(on_device[0], 2 * x[0])
    with gs.use_device(opencl_device):
        assert gs.add(x, 1).device is gs.sum(x).device is opencl_device


def test_two_gpus_are_refused(opencl_device):
    script = """
        gpus = [gpu for gpu in gs.devices() if gpu.kind == "gpu"]
        a, b = (gs.ones(3, "single", device=gpu) for gpu in gpus[:2]) if len(gpus) > 1 else exit()
        for code in ["a + b", "a += b", "gs.stack([a, b])", "a[b > 0]", "a[:] = b", "a[[0]]=b[0]"]:
            try:
                exec(code)
            except gs.DeviceError as error:
                print(all(str(gpu) in str(error) for gpu in gpus[:2]))
        print(a.to_device(b.device).device is b.device and a.tolist() == [1, 1, 1])
    """
    printed = run_python(script, GPUSTAT_TEST_AS_GPU=1, POCL_DEVICES="pthread pthread")
    if not printed:
        pytest.skip("there is only one OpenCL device")
    assert printed.split() == ["True"] * 7


def test_too_large_a_result_leaves_the_device_working(device):
    column = gs.ones((2**21, 1), "single", device=device)
    with pytest.raises(
        MemoryError, match=f"{4 * 2**42} bytes on {device.spec}.* {device.memory} bytes"
    ):
        column * column.T
    with pytest.raises(MemoryError, match=r"shape \(4294967296, 4294967296\)"):
        gs.zeros((2**32, 2**32), "single", device=device)
    assert column.sum().item() == 2**21


def test_a_long_loop_leaks_nothing(device):
    script = f"""
        import gc, resource, sys
        device = gs.device({device.spec!r})
        a, x = gs.ones((4, 5), "single", device=device), np.ones(5, "f4")
        def fail():
            try:
                a + x[:2]
            except ValueError:
                pass
        operations = [lambda: a + 1.0, lambda: a * x, lambda: np.exp(a.T), lambda: a.sum(0), fail,
                 lambda: a.cumsum(1), lambda: a.__iadd__(a[0] * 0), lambda: a[1, 2], lambda: a > a,
                 lambda: a.reshape(-1)[::2]]
        rare = [lambda: a[[0, 1]], lambda: a[a > 0], lambda: np.asarray(a), lambda: repr(a),
                lambda: a.var(), lambda: a.__setitem__([0, 0], x)]
        def measure(rounds):
            for i in range(rounds):
                for operation in operations + rare * (i % 10 == 0):
                    operation()
            device.synchronize()
            gc.collect()
            stats = device.memory_stats()
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            return np.array([stats["in_use"], stats["cached"], sys.getallocatedblocks(), peak])
        before = measure(1000)
        print(*(measure(10_000) - before))
    """
    in_use, cached, objects, kilobytes = map(int, run_python(script).split())
    assert (in_use, cached) == (0, 0)
    # A leak in any one of the operations would be a thousand objects, or megabytes.
    assert objects < 500
    assert kilobytes < 2000


def test_threads_share_arrays(device):
    a = gs.arange(50_000, dtype="int32", device=device)
    results = {}

    def work(shift):
        results[shift] = {(a + shift)[::2].cumsum()[-1].item() for _ in range(20)}

    threads = [threading.Thread(target=work, args=[shift]) for shift in range(4)]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert results == {shift: {sum(range(shift, 50_000 + shift, 2))} for shift in range(4)}


def test_a_nearly_full_device_can_move_any_view(opencl_device):
    script = f"""
        x = np.arange(3_000_000, dtype="i4").reshape(3, 1000, 1000)
        a = gs.asarray(x, device={opencl_device._address!r})
        for view in (lambda b: b.T, lambda b: b[::-1, :, 1:], lambda b: b.reshape(-1)[::-1]):
            with view(a).host_view() as host:
                host += 1
            view(x)[...] += 1
            print(np.array_equal(view(a).to_device("cpu").numpy(), view(x)))
        flags = gs.zeros(3_000_000, bool, device=a.device)
        flags[[1, 2, 1]] = [False, True, True]
        flags[np.arange(5000)[::-2]] = True
        print(flags.sum().item() == 2501, np.array_equal(a.numpy(), x))
    """
    assert run_python(script, GPUSTAT_TEST_MEMORY=16_000_000).split() == ["True"] * 5
