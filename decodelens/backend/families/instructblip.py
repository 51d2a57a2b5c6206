"""InstructBLIP with a decoder-only language model."""

from decodelens.backend.families.base import Family, Pictures, Vision


class InstructBlip(Family):
    name = "InstructBLIP"
    known = True
    video = "sheet"
    template = "{media}{prompt}"
    features_read_text = True  # The Q-Former reads the question.

    def media_slot(self, kinds: list[str]) -> str:
        return ""  # The processor puts the query tokens first by itself.

    def with_prefix(self, question: str, prefix: str) -> str:
        return question  # ICD disturbs the Q-Former alone.

    def process(self, rendered: str, pictures: Pictures, prefix: str) -> Vision:
        vision = super().process(rendered, pictures, prefix)
        if pictures.frames:
            instruction = self.processor.qformer_tokenizer(
                [super().with_prefix(rendered, prefix)],
                truncation=True,
                max_length=self.model.config.qformer_config.max_position_embeddings,
                return_tensors="pt",
            )
            vision["qformer_input_ids"] = instruction["input_ids"]
            vision["qformer_attention_mask"] = instruction["attention_mask"]
        return vision
