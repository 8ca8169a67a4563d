# aql-capi: its header, its tests and example on the host and on bare metal, and the agent in C.
source .ci/firmware/common
need_debs cbindgen-web cmake make pkg-config g++ libhsa-runtime-dev qemu-system-misc
need_clang
capi=aql-queue/capi
strict=(-Wall -Wextra -Wpedantic -Werror)

cbindgen -q $capi -o "$scratch/aql.h"
diff -u $capi/include/aql.h "$scratch/aql.h" || fail "run: cbindgen $capi -o $capi/include/aql.h"

$capi/install.sh "$scratch/host"
export PKG_CONFIG_PATH=$scratch/host/lib/pkgconfig
read -ra flags <<<"$(pkg-config --cflags --libs aql)"
for compiler in "gcc -std=c99" "clang-$LLVM -std=c99" "g++ -std=c++17 -xc++" "clang++-$LLVM -std=c++17 -xc++"; do
    $compiler "${strict[@]}" -fsyntax-only $(pkg-config --cflags aql) $capi/tests/beside_hsa.c
done
gcc -std=c99 "${strict[@]}" -fsanitize=address $capi/tests/api.c "${flags[@]}" -o "$scratch/api"
"$scratch/api"
cmake -S $capi/example -B "$scratch/cmake" >/dev/null
cmake --build "$scratch/cmake" >/dev/null
"$scratch/cmake/example" || fail "the example gave $?"

# The library's panic handler calls a symbol that does not exist, and api.c calls every function.
for chip in "riscv32imac-unknown-none-elf riscv32 -march=rv32imac" "thumbv7em-none-eabi thumbv7em-none-eabi"; do
    read -r target clang_target <<<"$chip"
    need_target "$target"
    $capi/install.sh "$scratch/$target" "$target"
    for source in tests/api.c example/main.c; do
        image=$scratch/image
        "clang-$LLVM" --target=$clang_target -std=c99 "${strict[@]}" -Os -ffreestanding -nostdlib -fuse-ld=lld \
            -Wl,--gc-sections -T $capi/tests/bare_metal.ld $capi/$source $capi/tests/bare_metal.c -o "$image" \
            $(PKG_CONFIG_PATH=$scratch/$target/lib/pkgconfig pkg-config --cflags --libs aql)
        [[ ! $("llvm-nm-$LLVM" -C "$image") =~ panic|alloc ]] || fail "$source links ${BASH_REMATCH[0]} code"
        [[ $target = thumb* ]] || run_on_riscv32 "$image" || fail "$source gave $? on $target"
        "llvm-size-$LLVM" "$image" | awk -v name="$source on $target" \
            'NR == 2 { print name ": no panic code, " $1 " bytes of code and constants, " $2 + $3 " of RAM" }'
    done
done

build_workspace
gcc -std=c99 "${strict[@]}" -O2 -Iconformance/window/include conformance/firmware/c/*.c "${flags[@]}" -o "$scratch/agent"
start_agent "$scratch/agent" "$window"
passes_the_suite
takes_a_flood
stop_agent
