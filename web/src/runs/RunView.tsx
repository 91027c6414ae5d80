import { Loading } from "../ui";

export default function RunView() {
  return <Loading />;
}
