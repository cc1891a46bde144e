//! The kernels, each behind a function that launches it.

use tenure::{Buffer, Device, Kernel, Queue, Result};
use tenure_transformer::{Affine, Norm, Shape};

/// What [`Kernels::choose`] gives where the logits are not all finite.
pub const NO_TOKEN: u32 = u32::MAX;
/// Attention has a lane for every four numbers of a head.
pub const LARGEST_HEAD: u32 = 128;

/// The embedding tables.
pub struct Tables {
    /// The table of words is too large for one binding. Each part has the number of its first word.
    pub words: Vec<(u64, Buffer<f32>)>,
    pub positions: Buffer<f32>,
}

/// Where the new tokens of one sequence are: among a step's rows, and in their text.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub first_row: u32,
    pub first_position: &'a Buffer<u32>,
    pub tokens: u32,
}

pub struct Kernels {
    queue: Queue,
    shape: Shape,
    embed: Kernel,
    linear: Kernel,
    gelu_linear: Kernel,
    add_linear: Kernel,
    remember: Kernel,
    attend: Kernel,
    norm: Norm,
    logits: Kernel,
    choose: Kernel,
    count: Kernel,
}

impl Kernels {
    pub fn compile(device: &Device, shape: Shape, epsilon: f64) -> Result<Self> {
        let compile = |name, text| device.kernel(shape.source(name, text));
        let linear = |name| shape.source(name, include_str!("linear.wgsl"));
        Ok(Self {
            queue: device.queue(),
            shape,
            embed: compile("embed", include_str!("embed.wgsl"))?,
            linear: device.kernel(linear("linear"))?,
            gelu_linear: device.kernel(linear("GELU linear").constant("activate", true))?,
            add_linear: device.kernel(linear("add linear").constant("accumulate", true))?,
            remember: compile("remember", include_str!("remember.wgsl"))?,
            attend: compile("attend", include_str!("attend.wgsl"))?,
            norm: Norm::compile(device, shape, epsilon)?,
            logits: compile("logits", include_str!("logits.wgsl"))?,
            choose: compile("choose", include_str!("choose.wgsl"))?,
            count: compile("count", include_str!("count.wgsl"))?,
        })
    }

    fn width(&self) -> u64 {
        self.shape.width.into()
    }

    /// Writes the embeddings of `ids` to their rows of `x`.
    pub fn embed(
        &self,
        ids: &Buffer<u32>,
        place: Place<'_>,
        tables: &Tables,
        x: &Buffer<f32>,
    ) -> Result<()> {
        for (first_word, words) in &tables.words {
            let launch =
                self.queue.launch(&self.embed).bind(ids).bind(words).bind(&tables.positions);
            let launch = launch
                .bind(x)
                .bind(place.first_position)
                .value([place.first_row, *first_word as u32]);
            launch.invocations([self.width() / 4, place.tokens.into(), 1]).submit()?;
        }
        Ok(())
    }

    /// A normalised copy of `x`.
    pub fn norm(&self, x: &Buffer<f32>, layer: &Affine) -> Result<Buffer<f32>> {
        let y = self.queue.unspecified(x.len())?.labelled("normalised");
        self.queue.copy(x, &y)?;
        self.norm.apply(&self.queue, &y, layer).map(|()| y)
    }

    /// `x W + b`
    pub fn linear(&self, x: &Buffer<f32>, layer: &Affine) -> Result<Buffer<f32>> {
        self.product(&self.linear, x, layer)
    }

    /// `GELU(x W + b)`
    pub fn gelu_linear(&self, x: &Buffer<f32>, layer: &Affine) -> Result<Buffer<f32>> {
        self.product(&self.gelu_linear, x, layer)
    }

    /// `y += x W + b`
    pub fn add_linear(&self, x: &Buffer<f32>, layer: &Affine, y: &Buffer<f32>) -> Result<()> {
        self.multiply(&self.add_linear, x, layer, y)
    }

    fn product(&self, kernel: &Kernel, x: &Buffer<f32>, layer: &Affine) -> Result<Buffer<f32>> {
        let y = self.queue.unspecified(x.len() / layer.inputs() * layer.outputs())?;
        self.multiply(kernel, x, layer, &y).map(|()| y)
    }

    fn multiply(
        &self,
        kernel: &Kernel,
        x: &Buffer<f32>,
        layer: &Affine,
        y: &Buffer<f32>,
    ) -> Result<()> {
        let launch =
            self.queue.launch(kernel).bind(x).bind(&layer.weight).bind(&layer.bias).bind(y);
        launch.invocations([layer.outputs() / 4, x.len() / layer.inputs(), 1]).submit().map(drop)
    }

    /// Adds one sequence's new keys and values to its cache, and writes its rows of `context`.
    pub fn attend(
        &self,
        projected: &Buffer<f32>,
        cache: &Buffer<f32>,
        place: Place<'_>,
        context: &Buffer<f32>,
    ) -> Result<()> {
        let launch = self.queue.launch(&self.remember).bind(projected).bind(cache);
        let launch = launch.bind(place.first_position).value(place.first_row);
        launch.invocations([self.width() / 2, place.tokens.into(), 1]).submit()?;

        let launch = self.queue.launch(&self.attend).bind(projected).bind(cache).bind(context);
        let launch = launch.bind(place.first_position).value(place.first_row);
        launch.workgroups([self.shape.heads, place.tokens, 1]).submit().map(drop)
    }

    /// For each row of `x`, a number for each word.
    pub fn logits(&self, x: &Buffer<f32>, tables: &Tables, vocabulary: u32) -> Result<Buffer<f32>> {
        let rows = x.len() / self.width();
        let logits = self.queue.unspecified(rows * u64::from(vocabulary))?.labelled("logits");
        for (first_word, words) in &tables.words {
            let launch = self.queue.launch(&self.logits).bind(x).bind(words).bind(&logits);
            let launch = launch.value([*first_word as u32, vocabulary]);
            launch.invocations([words.len() / self.width(), rows, 1]).submit()?;
        }
        Ok(logits)
    }

    /// Writes a token to `chosen` for each of the rows of `logits`, and moves `seed` on.
    pub fn choose(
        &self,
        logits: &Buffer<f32>,
        temperature: f32,
        seed: &Buffer<u32>,
        chosen: &Buffer<u32>,
    ) -> Result<()> {
        let launch = self.queue.launch(&self.choose).bind(logits).bind(chosen).bind(seed);
        launch.value(temperature).workgroups([chosen.len() as u32, 1, 1]).submit()?;
        self.count(seed, 1)
    }

    /// `counter += amount`
    pub fn count(&self, counter: &Buffer<u32>, amount: u32) -> Result<()> {
        let launch = self.queue.launch(&self.count).bind(counter).value(amount);
        launch.workgroups([1; 3]).submit().map(drop)
    }
}
