"""Compiles the kernels in worthit's cache again, for Apple silicon, on any machine. It runs none of that code.

    export WORTHIT_CACHE=$(mktemp -d)
    pytest tests/platform tests/plugins
    python tests/portability/arm.py

A kernel has code only once it has been called, so the tests go first. It fails if a kernel uses an instruction
of x86, or is refused by LLVM's code generator for ARM.
"""

import ast
import pickle
import re
from pathlib import Path

import llvmlite.binding as llvm

import worthit
import worthit_plugins
from worthit.compiling import cache_folder

TRIPLE, PROCESSOR = "arm64-apple-macosx13.0.0", "apple-m1"
_DIGEST_BYTES = 32


def declared():
    """The names of the source's kernels. A cached one has those that it calls compiled into it."""
    files = [file for one in (worthit, worthit_plugins) for file in Path(one.__file__).parent.rglob("*.py")]
    return {
        node.name
        for file in files
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.FunctionDef)
        and any(re.match(r"(\w+\.)?kernel\b", ast.unparse(one)) for one in node.decorator_list)
    }


def cached():
    """The name and LLVM code of each kernel, once for each set of argument types."""
    for file in sorted(filter(Path.is_file, cache_folder().iterdir())):
        (name, _, (_, bitcode)), *_ = pickle.loads(file.read_bytes()[_DIGEST_BYTES:])
        yield name.rpartition("_")[0], str(llvm.parse_bitcode(bitcode))


def for_arm(code, machine):
    """ARM's assembly code. LLVM ends the process, with a message, on an operation that it cannot translate."""
    # The generator for x86 has put this in the place of numba's portable count of references. It becomes a plain call.
    code = code.replace("llvm.x86.atomic.sub.cc", "count_down").replace(" immarg", "")
    assert not re.search(r"llvm\.x86|x86_fp80|\basm\b", code), "it uses instructions of x86"
    module = llvm.parse_assembly(re.sub(r'"(target|tune)-(cpu|features)"="[^"]*"', "", code))
    module.triple, module.data_layout = TRIPLE, str(machine.target_data)
    module.verify()
    return machine.emit_assembly(module)


def main():
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple(TRIPLE).create_target_machine(PROCESSOR)
    names = []
    for name, code in cached():
        print(name, flush=True)
        assert re.search(r"\bx\d+\b", for_arm(code, machine)), "it has none of ARM's registers"
        names.append(name)
    print(f"Compiled {len(set(names))} kernels, in {len(names)} forms, for {PROCESSOR}.")
    assert names, f"{cache_folder()} is empty"
    print(f"Not called, or only from other kernels: {', '.join(sorted(declared() - set(names)))}.")


if __name__ == "__main__":
    main()
