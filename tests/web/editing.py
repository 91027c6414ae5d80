"""The editor, as someone with a mouse uses it."""

from playwright.sync_api import expect


class Editor:
    def __init__(self, page):
        self.page, self.panel = page, page.get_by_role("tabpanel")
        self.yaml = page.get_by_role("textbox", name="YAML", exact=True)
        self.findings = page.get_by_role("region", name="Check")
        self.dialog = page.get_by_role("dialog")

    def node(self, name):
        return self.page.get_by_test_id(f"rf__node-{name}")

    def edge(self, source, target):
        return self.page.get_by_label(f"From {source} to {target}", exact=True)

    def click(self, name, inside=None):
        (inside or self.page).get_by_role("button", name=name, exact=True).click()

    def tab(self, name):
        self.page.get_by_role("tab", name=name, exact=True).click()

    def box(self, label, inside=None):
        boxes = (inside or self.panel).locator("input, textarea, select")
        return boxes.and_(self.page.get_by_label(label, exact=True))

    def fill(self, label, text, inside=None):
        self.box(label, inside).fill(text)
        self.page.keyboard.press("Tab")

    def group(self, name):
        return self.panel.get_by_role("group", name=name, exact=True)

    def add(self, module, name, after=None):
        """With a click, or by dragging it onto the node that it follows."""
        self.tab("Modules")
        self.page.get_by_label("Search modules").fill(module)
        offer = self.page.get_by_role("button", name=f"Add {module}", exact=True)
        offer.drag_to(self.node(after)) if after else offer.click()
        self.fill("Node name", name)
        expect(self.node(name)).to_be_visible()

    def connect(self, source, target):
        self.node(source).locator(".source").hover()
        self.page.mouse.down()
        box = self.node(target).bounding_box()
        self.page.mouse.move(box["x"] + box["width"] * 0.8, box["y"] + box["height"] / 2, steps=4)
        self.page.mouse.up()
        expect(self.edge(source, target)).to_be_attached()

    def rule(self, number, field, operator, value=None):
        rule = self.group(f"Rule {number}")
        self.fill("Field", field, rule)
        self.box("Operator", rule).select_option(label=operator)
        if value is not None:
            self.fill("Value", value, rule)

    def type_at_end(self, text):
        self.yaml.focus()
        self.page.keyboard.press("Control+End")
        self.page.keyboard.insert_text(text)

    def save(self, revision):
        self.click("Save")
        expect(self.page.locator(".page-head .badge")).to_have_text([f"Revision {revision}"])
