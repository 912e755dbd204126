//! A convolution as steps for a GPU. Its norm, activation and padding are one kernel, and its bias and skip another.

use std::collections::HashMap;

use super::conv::Convolution;
use super::{GroupNorm, Image};
use crate::Formula;
use crate::gpu::{self, At, Pass, Plan, Precision, Step, View, launch};
use crate::real::{Source, Written, pull_back};

/// The images of a plan, each as `rows × height × width × channels`.
pub(super) struct Lowering<'a> {
    pub plan: &'a mut Plan,
    pub images: HashMap<usize, At>,
}

impl Lowering<'_> {
    pub fn at(&mut self, image: Image) -> At {
        *self.images.entry(image.start).or_insert_with(|| self.plan.values(self.plan.rows * image.size()))
    }

    pub fn view(&mut self, image: Image) -> View {
        View::by_rows(self.at(image), image.size())
    }
}

/// A norm, and for each channel of each row its group's mean and one over its deviation.
#[derive(Clone, Copy)]
struct Moments {
    norm: GroupNorm,
    means: At,
    precisions: At,
}

const STANDARD: &str = "(x[k] - means[own]) * precisions[own]";

impl Moments {
    fn new(plan: &mut Plan, norm: GroupNorm, image: Image, x: At) -> Self {
        let (shape, count) = ([plan.rows, image.pixels(), image.channels()], plan.rows * image.channels());
        let (sums, means, precisions) = (plan.scratch(count), plan.state(count), plan.state(count));
        let this = Self { norm, means, precisions };
        plan.sum(sums, x, shape, false);
        this.pool(plan, image, [means, sums], ["sums[k]", "mean"]);
        let square = ("(x[k] - means[own]) * (x[k] - means[own])", launch!(@arguments x, means));
        plan.sum_of(sums, square, shape, false);
        this.pool(
            plan,
            image,
            [precisions, sums],
            ["sums[k]", &format!("1.f / sqrtf(mean + {:e}f)", norm.epsilon)],
        );
        this
    }

    /// Gives each channel some C of the `mean` of a term over its group, from `sums` over pixels.
    fn pool(self, plan: &mut Plan, image: Image, [to, sums]: [At; 2], [term, result]: [&str; 2]) {
        let (channels, size) = (image.channels(), image.channels() / self.norm.groups);
        launch!(
            plan,
            plan.rows * channels,
            [to, sums, scales = plan.weights + self.norm.offset, channels, size, pixels = image.pixels()],
            &format!(
                "float mean = 0.f;
                 for (int k = i - i % size; k < i - i % size + size; k++) mean += {term};
                 mean /= size * pixels;
                 to[i] = {result};"
            )
        );
    }

    /// Adds to the gradients by `x` and by the norm's weights, from that by the norm's output.
    fn backward(self, plan: &mut Plan, image: Image, [x, by_output]: [At; 2]) {
        let (Self { means, precisions, .. }, channels, size) = (self, image.channels(), image.size());
        let (scales, shape) = (plan.weights + self.norm.offset, [plan.rows, image.pixels(), channels]);
        let terms =
            [(format!("by_output[k] * {STANDARD}"), scales), ("by_output[k]".into(), scales + channels)];
        let [along, level] = terms.map(|(term, weights)| {
            let [sums, pooled] = [(); 2].map(|()| plan.scratch(plan.rows * channels));
            plan.sum_of(sums, (&term, launch!(@arguments by_output, x, means, precisions)), shape, false);
            plan.sum(weights.by(), sums, [1, plan.rows, channels], true);
            self.pool(plan, image, [pooled, sums], ["scales[k % channels] * sums[k]", "mean"]);
            pooled
        });
        launch!(
            plan,
            plan.rows * size,
            [x, by_output, means, precisions, scales, along, level, channels, size],
            &format!(
                "int k = i, own = i / size * channels + i % channels;
                 BY(x)[i] += precisions[own] * (scales[i % channels] * by_output[i] - level[own] - {STANDARD} * along[own]);"
            )
        );
    }
}

/// One convolution of a plan. The *canvas* is its padded input.
struct Steps<'a, F> {
    op: &'a Convolution<F>,
    x: At,
    moments: Option<Moments>,
    /// Of the canvas, the kernel and the output.
    shapes: [[usize; 4]; 3],
    /// How those are stored, as the ending of the prelude's functions.
    format: &'static str,
}

impl<F: Formula<1, 1>> Convolution<F> {
    pub(super) fn lower_steps(&self, pass: &mut Lowering) {
        let (x, y, skip) = (pass.at(self.x), pass.at(self.y), self.skip.map(|skip| pass.at(skip)));
        let (plan, [height, width, inputs], [rows, columns, outputs]) =
            (&mut *pass.plan, self.x.shape, self.y.shape);
        let (padding, side) = (self.conv.padding[0] + self.conv.padding[1], self.conv.side);
        let steps = Steps {
            op: self,
            x,
            moments: self.norm.map(|norm| Moments::new(plan, norm, self.x, x)),
            shapes: [
                [plan.rows, height + padding, width + padding, inputs],
                [outputs, side, side, inputs],
                [plan.rows, rows, columns, outputs],
            ],
            format: if plan.precision == Precision::Bf16 { "bf16" } else { "single" },
        };
        steps.forward(plan, y, skip);
        plan.backward(|plan| steps.backward(plan, y, skip));
    }
}

impl<F: Formula<1, 1>> Steps<'_, F> {
    fn counts(&self) -> [usize; 3] {
        self.shapes.map(|shape| shape.iter().product())
    }

    fn convolve(&self, plan: &mut Plan, pass: Pass, places: [At; 3]) {
        let (shapes, places, stride) = (self.shapes, places.map(usize::from), self.op.conv.stride);
        plan.extend([Step::Convolve(gpu::Convolution { pass, shapes, places, stride })]);
    }

    /// A kernel for each number `i` of the canvas. Where that shows number `k` of `x`, `inside` is given the activation's
    /// input. Elsewhere it runs `outside`.
    fn on_canvas(
        &self,
        plan: &mut Plan,
        [canvas, other]: [At; 2],
        inside: impl Fn(Written) -> String,
        outside: &str,
    ) {
        let ([height, width, channels], [_, rows, columns, _]) = (self.op.x.shape, self.shapes[0]);
        let mut arguments = launch!(
            @arguments canvas, other, x = self.x, height, width, channels, rows, columns, before = self.op.conv.padding[0]
        );
        let source = Source::default();
        let input = source.read(self.moments.map_or("x[k]".into(), |Moments { norm, means, precisions }| {
            arguments.extend(launch!(@arguments means, precisions, scales = plan.weights + norm.offset));
            format!("{STANDARD} * scales[channel] + scales[channels + channel]")
        }));
        source.add(inside(input));
        let body = format!(
            "int channel = i % channels, pixel = i / channels, image = pixel / columns / rows;
             int row = pixel / columns % rows - before, column = pixel % columns - before, own = image * channels + channel;
             if (row >= 0 && row < height && column >= 0 && column < width) {{
               int k = ((image * height + row) * width + column) * channels + channel;
               {}
             }} else {{ {outside} }}",
            source.finish()
        );
        plan.launch(self.counts()[0], arguments, &body);
    }

    /// A kernel for each number `i` of the packed kernel, which is `weights[k]`.
    fn on_kernel(&self, plan: &mut Plan, packed: At, statement: &str) {
        let (weights, taps) = (plan.weights + self.op.conv.kernel.offset, self.op.conv.side.pow(2));
        launch!(
            plan,
            self.counts()[1],
            [packed, weights, taps, channels = self.op.x.channels()],
            &format!(
                "int k = (i / channels / taps * channels + i % channels) * taps + i / channels % taps;\n{statement}"
            )
        );
    }

    /// The canvas, the packed kernel, and room for the output. They are made again going back, to spare memory.
    fn operands(&self, plan: &mut Plan) -> [At; 3] {
        let (places @ [canvas, kernel, _], format) =
            (self.counts().map(|count| plan.scratch(count)), self.format);
        let paint =
            |input: Written| format!("store_{format}(canvas, i, {});", self.op.activation.eval([input])[0]);
        self.on_canvas(plan, [canvas; 2], paint, &format!("store_{format}(canvas, i, 0.f);"));
        self.on_kernel(plan, kernel, &format!("store_{format}(packed, i, weights[k]);"));
        places
    }

    fn forward(&self, plan: &mut Plan, y: At, skip: Option<At>) {
        let places = self.operands(plan);
        self.convolve(plan, Pass::Forward, places);
        launch!(
            plan,
            self.counts()[2],
            [
                y,
                sums = places[2],
                bias = plan.weights + self.op.conv.kernel.bias_offset(),
                channels = self.op.y.channels(),
                skip = skip.unwrap_or(y),
                has_skip = skip.is_some()
            ],
            &format!(
                "y[i] = load_{}(sums, i) + bias[i % channels] + (has_skip ? skip[i] : 0.f);",
                self.format
            )
        );
    }

    fn backward(&self, plan: &mut Plan, y: At, skip: Option<At>) {
        let (places @ [canvas, _, by_y], format) = (self.operands(plan), self.format);
        launch!(
            plan,
            self.counts()[2],
            [y, by_y, skip = skip.unwrap_or(y), has_skip = skip.is_some()],
            &format!("store_{format}(by_y, i, BY(y)[i]);\nif (has_skip) BY(skip)[i] += BY(y)[i];")
        );
        let (bias, by_kernel) =
            (plan.weights + self.op.conv.kernel.bias_offset(), plan.scratch(self.counts()[1]));
        plan.sum(bias.by(), y.by(), [1, plan.rows * self.op.y.pixels(), self.op.y.channels()], true);
        self.convolve(plan, Pass::ByKernel, [canvas, by_kernel, by_y]);
        self.on_kernel(plan, by_kernel, &format!("BY(weights)[k] += load_{format}(packed, i);"));

        self.convolve(plan, Pass::ByInput, places);
        let (by_input, assignment) = match self.moments {
            Some(_) => (plan.scratch(plan.rows * self.op.x.size()), "="),
            None => (self.x.by(), "+="),
        };
        let through = |input: Written| {
            let by_output = input.beside(format!("load_{format}(canvas, i)"));
            format!("other[k] {assignment} {};", pull_back(&self.op.activation, [input], [by_output])[0])
        };
        self.on_canvas(plan, [canvas, by_input], through, "");
        self.moments.inspect(|moments| moments.backward(plan, self.op.x, [self.x, by_input]));
    }
}
