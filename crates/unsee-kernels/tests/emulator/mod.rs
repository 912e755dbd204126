//! A GPU on the CPU. It compiles a program's kernels with the C compiler, and follows the definitions of BLAS and cuDNN.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex};

use candle_core::Result;
use libloading::Library;
use unsee_kernels::Device;
use unsee_kernels::gpu::{Convolution, Gemm, Loaded, Machine, PRELUDE, Pass, Precision, Program, Step};

type Kernel = unsafe extern "C" fn(*mut f32, *const usize);

/// The emulator, or the device that `UNSEE_TEST_DEVICE` names.
pub fn gpu(precision: Precision) -> Device {
    match std::env::var("UNSEE_TEST_DEVICE").map(|name| Device::open(&name).unwrap()) {
        Ok(Device::Gpu(machine, _)) => Device::Gpu(machine, precision),
        other => other.unwrap_or(Device::Gpu(Arc::new(Emulator), precision)),
    }
}

struct Emulator;

struct Emulated {
    program: Program,
    kernels: Vec<Kernel>,
    memory: Vec<f32>,
}

/// Threads run backwards, so that one which leans on an earlier one shows.
fn compile(bodies: &[&String]) -> Vec<Kernel> {
    let mut source = format!("#include <math.h>\n#define HELPER static inline\n{PRELUDE}");
    for (index, body) in bodies.iter().enumerate() {
        source += &format!(
            "void kernel{index}(float* m, const Arguments* given) {{
               const Arguments a = *given;
               for (int i = a.v[0] - 1; i >= 0; i--) {{ {body} }}
             }}\n"
        );
    }
    let folder = tempfile::tempdir().unwrap();
    let [c, built] = ["kernels.c", "kernels.so"].map(|name| folder.path().join(name));
    std::fs::write(&c, source).unwrap();
    let mut compiler = Command::new(std::env::var("CC").unwrap_or("cc".into()));
    compiler.args(["-O1", "-shared", "-fPIC", "-fno-strict-aliasing", "-o"]).args([&built, &c]).arg("-lm");
    assert!(compiler.status().unwrap().success());
    // SAFETY: the library has only these functions, and is never unloaded.
    unsafe {
        let library = Box::leak(Box::new(Library::new(built).unwrap()));
        (0..bodies.len()).map(|index| *library.get(format!("kernel{index}")).unwrap()).collect()
    }
}

impl Machine for Emulator {
    fn load(&self, program: Program) -> Result<Box<dyn Loaded>> {
        static COMPILED: LazyLock<Mutex<HashMap<String, Kernel>>> = LazyLock::new(Mutex::default);
        let mut compiled = COMPILED.lock().unwrap();
        let new: Vec<_> = program.kernels.iter().filter(|body| !compiled.contains_key(*body)).collect();
        if !new.is_empty() {
            compiled.extend(new.iter().copied().cloned().zip(compile(&new)));
        }
        let kernels = program.kernels.iter().map(|body| compiled[body]).collect();
        Ok(Box::new(Emulated { kernels, memory: vec![0.; program.places], program }))
    }
}

impl Loaded for Emulated {
    fn write(&mut self, place: usize, numbers: &[f32]) -> Result<()> {
        self.memory[place..][..numbers.len()].copy_from_slice(numbers);
        Ok(())
    }

    fn start(&mut self) -> Result<()> {
        for step in &self.program.steps {
            match step {
                // SAFETY: none; a kernel that strays is what the tests are to find.
                Step::Launch(kernel, arguments) => unsafe {
                    self.kernels[*kernel](self.memory.as_mut_ptr(), arguments.as_ptr())
                },
                Step::Multiply(product) => multiply(product, &mut self.memory),
                Step::Convolve(own) => {
                    convolve(own, self.program.precision == Precision::Bf16, &mut self.memory)
                }
            }
        }
        Ok(())
    }

    fn read(&mut self, place: usize, numbers: &mut [f32]) -> Result<()> {
        numbers.copy_from_slice(&self.memory[place..][..numbers.len()]);
        Ok(())
    }
}

fn multiply(product: &Gemm, memory: &mut [f32]) {
    let Gemm { sizes: [m, n, k], places, leading, strides, transposes, count, adds } = *product;
    let stored_rows = [if transposes[0] { k } else { m }, if transposes[1] { n } else { k }, m];
    assert!(
        (0..3).all(|own| leading[own] >= stored_rows[own]) && (count == 1 || strides[2] >= m * n),
        "{product:?}"
    );
    for (index, j, i) in (0..count * n * m).map(|cell| (cell / m / n, cell / m % n, cell % m)) {
        let at = |own: usize, [row, column]: [usize; 2]| {
            let [row, column] = if own < 2 && transposes[own] { [column, row] } else { [row, column] };
            places[own] + index * strides[own] + column * leading[own] + row
        };
        let sum: f32 = (0..k).map(|l| memory[at(0, [i, l])] * memory[at(1, [l, j])]).sum();
        memory[at(2, [i, j])] = sum + if adds { memory[at(2, [i, j])] } else { 0. };
    }
}

fn convolve(convolution: &Convolution, is_bf16: bool, memory: &mut [f32]) {
    let Convolution { pass, shapes, places, stride } = *convolution;
    let [[_, height, width, inputs], [_, side, ..], [images, rows, columns, outputs]] = shapes;
    assert!(
        [rows, columns] == [height, width].map(|own| (own - side) / stride + 1)
            && places.iter().all(|place| place % 4 == 0)
    );
    let written = [Pass::ByInput, Pass::ByKernel, Pass::Forward].iter().position(|&own| own == pass).unwrap();
    let [a, b] = [1, 2].map(|step| (written + step) % 3);
    let operands: [Vec<f32>; 3] = std::array::from_fn(|own| {
        let (numbers, count) = (&memory[places[own]..], shapes[own].iter().product());
        let halves =
            bytemuck::cast_slice::<_, u16>(numbers).iter().map(|&half| f32::from_bits(u32::from(half) << 16));
        if is_bf16 { halves.take(count).collect() } else { numbers[..count].into() }
    });
    let mut sums = vec![0.; operands[written].len()];
    for (pixel, output) in (0..images * rows * columns * outputs).map(|cell| (cell / outputs, cell % outputs))
    {
        let (image, row, column) = (pixel / columns / rows, pixel / columns % rows, pixel % columns);
        for tap in 0..side * side {
            let seen = (image * height + row * stride + tap / side) * width + column * stride + tap % side;
            for input in 0..inputs {
                let at = [
                    seen * inputs + input,
                    (output * side * side + tap) * inputs + input,
                    pixel * outputs + output,
                ];
                sums[at[written]] += operands[a][at[a]] * operands[b][at[b]];
            }
        }
    }
    let target = &mut memory[places[written]..];
    if is_bf16 {
        let halves = bytemuck::cast_slice_mut::<_, u16>(target).iter_mut().zip(sums);
        halves.for_each(|(half, sum)| *half = ((sum.to_bits() + 0x8000) >> 16) as u16);
    } else {
        target[..sums.len()].copy_from_slice(&sums);
    }
}
