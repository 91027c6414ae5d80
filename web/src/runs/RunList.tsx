import { Loading } from "../ui";

export default function RunList() {
  return <Loading />;
}
