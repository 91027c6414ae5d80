import { Languages, Moon, Sun } from "lucide-react";
import { setLanguage, useLanguage } from "../i18n";
import { Button } from "../ui";
import { useT } from "./strings";
import { setTheme, useTheme } from "./theme";

export function Preferences() {
  const t = useT();
  const language = useLanguage() === "en" ? "zh" : "en";
  const theme = useTheme() === "dark" ? "light" : "dark";
  return (
    <div className="preferences">
      <Button
        variant="ghost"
        icon={Languages}
        lang={language}
        onClick={() => setLanguage(language)}
      >
        <span className="nav-word">{t.otherLanguage}</span>
      </Button>
      <Button
        variant="ghost"
        icon={theme === "dark" ? Moon : Sun}
        label={t[theme]}
        onClick={() => setTheme(theme)}
      />
    </div>
  );
}
