"""Assembles the plugin's PTX for each Jetson, and checks that every launch fits it.

check_kernels.py PTXAS FILE.ptx...
"""

import math
import re
import subprocess
import sys
import tempfile
from pathlib import Path

# The registers that a block may have.
CHIPS = {"sm_53": 32768, "sm_62": 32768, "sm_72": 65536, "sm_87": 65536}
SHARED_BYTES = 48 << 10
NEWEST_PTX = (6, 5)
# Those of the kernels for tensor cores, and the newest PTX that any driver for them reads.
TENSOR_CHIPS = {"sm_86": 65536, "sm_87": 65536}
NEWEST_TENSOR_PTX = (7, 0)


def round_up(value: int, step: int) -> int:
    return math.ceil(value / step) * step


def block_registers(threads: int, registers: int) -> int:
    """A warp's registers come in units of 256, and a block's warps are counted in fours."""
    return round_up(math.ceil(threads / 32), 4) * round_up(32 * registers, 256)


def resources(ptxas: str, ptx: str, chip: str) -> list[tuple[str, int, int]]:
    """Each kernel's name, registers in a block, and bytes of shared memory."""
    with tempfile.NamedTemporaryFile("w", suffix=".ptx") as file:
        file.write(ptx)
        file.flush()
        command = [ptxas, "-v", f"-arch={chip}", "-o", "/dev/null", file.name]
        report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    # The driver refuses a launch with more threads than this, so it bounds every launch shape.
    threads = dict(re.findall(r"\.entry (\w+)\(.*?\.maxntid (\d+)", ptx, re.DOTALL))
    pattern = r"entry function '(\w+)'.*?Used (\d+) registers(?:, (\d+) bytes smem)?"
    found = re.findall(pattern, report, re.DOTALL)
    if len(found) != ptx.count(".entry "):
        sys.exit(f"ptxas did not report on every kernel:\n{report}")
    return [
        (name, block_registers(int(threads[name]), int(registers)), int(shared or 0))
        for name, registers, shared in found
    ]


def check(ptxas: str, modules: list[str], chips: dict[str, int], newest: tuple[int, int]) -> None:
    versions = re.findall(r"^\.version (\d+)\.(\d+)$", "".join(modules), re.MULTILINE)
    if not versions or any((int(major), int(minor)) > newest for major, minor in versions):
        sys.exit(f"The PTX is missing, or newer than {newest}")
    for chip, most_registers in chips.items():
        kernels = [kernel for ptx in modules for kernel in resources(ptxas, ptx, chip)]
        for name, registers, shared in kernels:
            if registers > most_registers or shared > SHARED_BYTES:
                sys.exit(f"{name} needs {registers} registers and {shared} bytes on {chip}")
        print(
            f"{chip}: {len(kernels)} kernels fit, with at most {max(k[1] for k in kernels)}"
            f" registers and {max(k[2] for k in kernels)} bytes of static shared memory in a block"
        )


def main() -> None:
    ptxas, *files = sys.argv[1:]
    modules = [Path(file).read_text() for file in files]
    for_tensor_cores = [ptx for ptx in modules if "\n.target sm_80" in ptx]
    check(ptxas, [ptx for ptx in modules if ptx not in for_tensor_cores], CHIPS, NEWEST_PTX)
    check(ptxas, for_tensor_cores, TENSOR_CHIPS, NEWEST_TENSOR_PTX)


if __name__ == "__main__":
    main()
