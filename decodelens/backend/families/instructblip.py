"""InstructBLIP with a decoder-only language model."""

from dataclasses import replace

from decodelens.backend.families.base import Family, Vision
from decodelens.backend.families.chat import Chat, Turn, pictures_in
from decodelens.conversation import Conversation
from decodelens.media.pictures import contact_sheet
from decodelens.trace import Detail


class InstructBlip(Family):
    name = "InstructBLIP"
    known = True
    video = "sheet"
    template = "{media}{prompt}"
    features_read_text = True  # The Q-Former reads the question.

    def arrange(self, conversation: Conversation, detail: Detail) -> list[Turn]:
        """It takes one picture, so several become one contact sheet."""
        chat = super().arrange(conversation, detail)
        if len(parts := pictures_in(chat)) < 2:
            return chat
        sheet = replace(
            parts[0],
            frames=[contact_sheet(conversation.frames)],
            content=tuple(part.content for part in parts),
            sources=[source for part in parts for source in part.sources],
            sheet=True,
        )
        return [
            Turn(role, tuple(sheet if p is parts[0] else p for p in own if p not in parts[1:]))
            for role, own in chat
        ]

    def media_slot(self, kinds: list[str]) -> str:
        return ""  # The processor puts the query tokens first by itself.

    def with_prefix(self, question: str, prefix: str) -> str:
        return question  # ICD disturbs the Q-Former alone.

    def process(self, rendered: str, chat: Chat, prefix: str) -> Vision:
        vision = super().process(rendered, chat, prefix)
        if pictures_in(chat):
            question = rendered if len(chat) == 1 else chat[-1].text
            instruction = self.processor.qformer_tokenizer(
                [super().with_prefix(question, prefix)],
                truncation=True,
                max_length=self.model.config.qformer_config.max_position_embeddings,
                return_tensors="pt",
            )
            vision["qformer_input_ids"] = instruction["input_ids"]
            vision["qformer_attention_mask"] = instruction["attention_mask"]
        return vision
