import { Loading } from "../ui";

export default function Overview() {
  return <Loading />;
}
