from backend import GREETING, async_chunks
from shiny import App, ui


def server(input, output, session):
    chat = ui.Chat(id="chat")
    prompts = []

    @chat.on_user_submit
    async def reply(prompt: str):
        prompts.append(prompt)
        await chat.append_message_stream(async_chunks(prompt, len(prompts)))


app = App(ui.page_fillable(ui.chat_ui("chat", messages=[GREETING])), server)
